import pytest

from tests.history.site import Site


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)
