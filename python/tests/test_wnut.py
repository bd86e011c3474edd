"""The tagging example's reader. `test_commands` runs the examples themselves."""

from pathlib import Path

import wnut


def test_entities_are_read_as_conlleval_reads_them() -> None:
    tags = ["I-person", "I-person", "B-person", "O", "I-group", "I-location"]
    expected = {(0, 2, "person"), (2, 3, "person"), (4, 5, "group"), (5, 6, "location")}
    assert wnut.entities([wnut.TAGS.index(tag) for tag in tags]) == expected


def test_a_corpus_saved_on_windows(tmp_path: Path) -> None:
    (tmp_path / "words").write_bytes(b"\xef\xbb\xbfHi\tO\r\n\t\r\n\r\nRome\tB-location")
    rome = wnut.TAGS.index("B-location")
    assert wnut.read(tmp_path / "words") == [(["Hi"], [0]), (["Rome"], [rome])]
