"""The suite's own fixtures, on top of those of tfxla's pytest plug-in."""

import os
import sys

import pytest

from support.children import reuse_children
from support.cli import cli, cli_report  # noqa: F401
from support.jvms import Jvms, skipping_where_unavailable
from support.models import Models
from testbed.released.checkout import COMMITS, released
from tfxla.commands.rewrite import comparing
from tfxla.runtimes.releases import DEFAULT_VERSION, RELEASES

# The tests start hundreds of short JVMs, which would spend a third of their time in the second JIT.
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
# Maven needs that one to check the sums of a gigabyte of natives quickly.
os.environ.setdefault("MAVEN_OPTS", "-XX:TieredStopAtLevel=4")
# As NumPy loads, its other threads would spin for as long as the import takes.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def jvms():
    with Jvms() as pool:
        yield pool
    assert "tensorflow" not in sys.modules


@pytest.fixture(scope="session")
def tfxla_shared_jvms(jvms):
    return jvms


@pytest.fixture
def shared_children(monkeypatch, jvms):
    reuse_children(monkeypatch, jvms)


@pytest.fixture(autouse=True)
def default_comparisons_share_the_jvms(jvms, monkeypatch):
    """A rewrite runs two models, and a JVM of its own for each would take minutes in all."""
    compare = comparing.compare_by_default

    def in_shared_children(*arguments, **options):
        with pytest.MonkeyPatch.context() as patch:
            reuse_children(patch, jvms)
            return compare(*arguments, **options)

    monkeypatch.setattr(comparing, "compare_by_default", in_shared_children)


@pytest.fixture(params=[release.version for release in RELEASES])
def release(request):
    return request.param


@pytest.fixture
def java(jvms, release):
    return jvms.cpu(release)


@pytest.fixture
def tf_java(release):
    """Tests choose their releases by parametrising `release`."""
    return release


@pytest.fixture
def models(tmp_path):
    return Models(tmp_path, old_release=False)


@pytest.fixture
def loadable(tmp_path, release):
    """Like `models`, with their marks, but such that this release loads them."""
    return Models(tmp_path, old_release=release == "0.4.0")


@pytest.fixture(scope="session", params=COMMITS, ids=lambda commit: commit[:7])
def old(request):
    """The code of each commit that was released."""
    with skipping_where_unavailable():
        return released(request.param)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Leaves repeats on further releases to the long run, and gives each worker its share."""

    def release_of(item):
        return getattr(item, "callspec", None) and item.callspec.params.get("release")

    if chosen := config.option.tf_java:
        items[:] = [item for item in items if (release_of(item) or DEFAULT_VERSION) in chosen]
    in_full = chosen or (RELEASES[0].version, DEFAULT_VERSION)
    covered = {item.function for item in items if release_of(item) in in_full}
    for item in items:
        release = release_of(item) or DEFAULT_VERSION
        is_repeat = release not in in_full and item.function in covered
        if is_repeat and not item.get_closest_marker("every_release"):
            item.add_marker("long")
        # One worker then starts that release's JVM. Other tests share their file's fixtures.
        item.add_marker(
            pytest.mark.xdist_group(item.path.stem if release == DEFAULT_VERSION else release)
        )
    # The files with slow tests go first, so that no worker is left alone with one at the end.
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow)


def pytest_runtest_setup(item):
    if item.get_closest_marker("long") and not item.config.option.markexpr:
        pytest.skip("CI has no time for it: run ./dev long")
    if item.get_closest_marker("hosts") and "hosts" not in item.config.option.markexpr:
        pytest.skip("takes minutes: run ./dev hosts")
