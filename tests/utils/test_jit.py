import subprocess
import sys

PAIR = "from typing import NamedTuple\nclass Pair(NamedTuple):\n    a: int\n"
KERNEL = """
from {} import Pair
from mvlib.utils.jit import compiled
@compiled
def first(pair: Pair) -> int:
    return pair.a
"""


def test_code_that_an_older_version_cached_does_not_stop_an_upgraded_one(tmp_path):
    for module in "before", "afterwards":
        (home := tmp_path / f"{module}.py").write_text(PAIR)
        (tmp_path / "kernel.py").write_text(KERNEL.format(module))
        program = "import kernel; print(kernel.first(kernel.Pair(7)))"
        assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path) == b"7\n"
        assert list(tmp_path.glob("__pycache__/*.nbi"))
        home.unlink()
