import pytest

from support.passes import tuned_variants


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return tuned_variants(tmp_path_factory)
