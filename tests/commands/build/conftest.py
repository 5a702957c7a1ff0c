import pytest

from testbed.fuzzing.differential.building import Builder
from testbed.models import exported


@pytest.fixture(scope="session")
def builder():
    with Builder() as it:
        yield it


@pytest.fixture
def built(builder, shared_children, tmp_path):
    """Builds a signature for one CPU. Gives the report."""

    def build(name, signature=None, **settings):
        jar = tmp_path / f"{signature or name}.jar"
        settings = {"signature": signature, "cpus": ["avx2"], **settings}
        return builder.build(exported(name).folder, jar, **settings)

    return build
