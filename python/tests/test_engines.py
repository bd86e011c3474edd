"""LTLC_ENGINE, and the default that it overrides."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ltlc

SOURCE = "dp f(x: [N]) { return max(x[i] for i in 0..N) }"
X = np.random.default_rng(0).normal(size=(20, 37))


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
@pytest.mark.parametrize(
    ("engine", "compiler", "builds"),
    [("", "cc", True), ("jit", "cc", False), ("", "absent", False)],
)
def test_the_default_is_native_where_that_can_run(monkeypatch, tmp_path, engine, compiler, builds):
    monkeypatch.setenv("LTLC_ENGINE", engine)
    monkeypatch.setenv("CC", compiler)
    monkeypatch.setenv("LTLC_CACHE_DIR", str(tmp_path / "cache"))
    assert_allclose(ltlc.Layer.from_source(SOURCE)(X).value, np.logaddexp.reduce(X, 1))
    assert any(tmp_path.glob("cache/*.so")) == builds


def test_an_engine_that_cannot_run_or_does_not_exist_is_an_error(monkeypatch):
    monkeypatch.setenv("CC", "absent")
    monkeypatch.setenv("LTLC_ENGINE", "native")
    with pytest.raises(ltlc.CompileError, match="cannot start the C compiler"):
        ltlc.Layer.from_source(SOURCE)
    monkeypatch.setenv("LTLC_ENGINE", "fast")
    with pytest.raises(ltlc.ArgumentError, match="LTLC_ENGINE is `fast`"):
        ltlc.Layer.from_source(SOURCE)
