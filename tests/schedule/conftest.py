import pytest

from tests.schedule.site import Site


@pytest.fixture
def site(tmp_path, capsys):
    return Site(tmp_path, capsys)
