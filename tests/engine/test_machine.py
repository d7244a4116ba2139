import numpy as np
import pytest

from mvlib import KCCA, MPCA, MvlibError
from mvlib.engine import capacity


@pytest.mark.parametrize(
    ("membership", "files", "limits"),
    [
        ("0::/", {"memory.max": "100"}, [100]),
        ("0::/pod/job", {"pod/job/memory.max": "max", "pod/memory.max": "200"}, [200]),
        ("5:cpu:/a\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": "300"}, [300]),
        (None, {}, []),
    ],
)
def test_a_containers_memory_limit_is_found(tmp_path, membership, files, limits):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": membership} if membership else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert list(capacity.memory_limits(tmp_path)) == limits


def test_both_models_are_refused_beyond_the_containers_limit(monkeypatch):
    monkeypatch.setattr(capacity, "memory_limits", lambda: [10**6])
    rows = np.random.default_rng(0).poisson(1, (500, 1000))
    with pytest.raises(MvlibError, match=r"500 landmarks .* 8 MB.* is 1 MB\. Use fewer landmarks"):
        KCCA(kernel="rbf", n_landmarks=500).fit(rows, rows)
    with pytest.raises(MvlibError, match=r"100 facets .* 0\.4 MB.* is 1 MB\. Lower n_components"):
        MPCA(n_components=100).fit(rows)
