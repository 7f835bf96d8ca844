import subprocess
import sys

CALLER = """
from phaselens.physics.compiled import compiled
from toy.middle import FACTOR

@compiled()
def scaled(x):
    return FACTOR * x
"""
REPORT = "from toy.caller import scaled; print(scaled(1), sum(scaled.stats.cache_hits.values()))"


def test_the_cache_is_reused_until_an_indirect_import_changes(tmp_path):
    package = tmp_path / "toy"
    package.mkdir()
    (package / "caller.py").write_text(CALLER)
    (package / "middle.py").write_text("from .constants import FACTOR")

    def value_and_hits(factor):
        (package / "constants.py").write_text(f"FACTOR = {factor}")
        command = [sys.executable, "-B", "-c", REPORT]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    assert [value_and_hits(factor) for factor in (2, 2, 3)] == [["2", "0"], ["2", "1"], ["3", "0"]]
