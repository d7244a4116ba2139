import os
import subprocess
import sys

import pytest

from mvlib.engine.shipping import write_archive

COUNT_CACHE_HITS = """
import pyarrow as pa
from mvlib.engine import keys
assert keys.hash_strings(pa.array(["a"])) != keys.hash_strings(pa.array(["b"]))
print(keys._fnv1a.stats.cache_hits.total())
"""


@pytest.mark.parametrize(
    ("home_mode", "scratch_mode", "cached_in"),
    [(0o700, 0o700, ["home"]), (0o777, 0o700, ["scratch"]), (0o777, 0o777, [])],
)
def test_zipped_kernels_are_cached_only_in_private(tmp_path, home_mode, scratch_mode, cached_in):
    for name, mode in {"home": home_mode, "scratch": scratch_mode}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name).chmod(mode)
    places = {"XDG_CACHE_HOME": "home", "SPARK_LOCAL_DIRS": "scratch"}

    def count_hits(archive):
        write_archive(tmp_path / archive)
        paths = {key: str(tmp_path / to) for key, to in (places | {"PYTHONPATH": archive}).items()}
        command = [sys.executable, "-c", COUNT_CACHE_HITS]
        return int(subprocess.check_output(command, env=os.environ | paths, cwd=tmp_path))

    assert [count_hits("first.zip"), count_hits("same-code.whl")] == [0, len(cached_in)]
    assert [file.relative_to(tmp_path).parts[0] for file in tmp_path.rglob("*.nbc")] == cached_in
