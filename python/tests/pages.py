"""Runs the Python of a page of the manual."""

import re
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
MANUAL = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def run(page: Path) -> dict[str, Any]:
    """The names that its blocks define. They find `examples/`, and the files that it shows."""
    text, names = page.read_text(encoding="utf-8"), {"__name__": page.stem}
    with TemporaryDirectory() as folder, chdir(folder):
        shutil.copytree(ROOT / "examples", "examples")
        for block in BLOCK.finditer(text):
            language, file, body = block.groups()
            if language == "python":
                lines_before = "\n" * text.count("\n", 0, block.start(3))
                exec(compile(lines_before + body, page, "exec"), names)
            elif "." in file:
                Path(file).write_text(body, encoding="utf-8")
    return names
