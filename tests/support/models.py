"""Private copies of the exported models, and ways to look at them."""

import itertools
import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from testbed.models import exported
from tfxla.graph.index import Graph
from tfxla.model.schema import SavedModel
from tfxla.passes.target import retarget
from tfxla.runtimes.releases import RELEASES, release_of
from tfxla.runtimes.tables import tables_of
from tfxla.samples.intake import intakes


@dataclass
class Copy:
    folder: Path
    name: str

    @property
    def inputs(self):
        return exported(self.name).inputs()

    def check(self, outputs):
        """Asserts that these are the answers of Python's TensorFlow."""
        assert_same(outputs, exported(self.name).outputs())


@dataclass
class Models:
    root: Path
    old_release: bool

    def __call__(self, name):
        folder = next(p for n in itertools.count() if not (p := self.root / f"{name}{n}").exists())
        shutil.copytree(exported(name).folder, folder)
        if self.old_release:
            with editing(folder) as model:
                for meta in model.meta_graphs:
                    retarget(Graph(meta), tables_of(release_of("0.4.0")))
        return Copy(folder, name)


def on_each_release(*names):
    """Pairs of a release and a model. The 0.x releases have no lists that grow."""
    return [
        (release.version, name)
        for release in RELEASES
        for name in names
        if not (release.is_0x and name == "growing_list")
    ]


def assert_same(actual, expected):
    assert actual.keys() == expected.keys()
    for name, value in expected.items():
        if value.dtype.kind == "S":
            assert actual[name].tolist() == value.tolist(), name
            continue
        tolerance = 2e-3 if value.dtype == np.float16 else 1e-4
        np.testing.assert_allclose(
            actual[name], value, rtol=tolerance, atol=tolerance, err_msg=name, strict=True
        )


def read(folder):
    return SavedModel.FromString((folder / "saved_model.pb").read_bytes())


def intake_of(folder, signature="serving_default"):
    return intakes(Graph(read(folder).meta_graphs[0]), folder)[signature]


@contextmanager
def editing(folder):
    model = read(folder)
    yield model
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())


def nodes(model):
    """Every node, found without the code under test."""
    for meta in model.meta_graphs:
        yield from meta.graph_def.node
        for function in meta.graph_def.library.function:
            yield from function.node_def


def ops(folder):
    return [node.op for node in nodes(read(folder))]


def values_of(attribute, folder):
    """The values that a boolean attribute takes, on nodes and functions."""
    model = read(folder)
    functions = [f for meta in model.meta_graphs for f in meta.graph_def.library.function]
    return {it.attr[attribute].b for it in [*nodes(model), *functions] if attribute in it.attr}


def snapshot(folder):
    """Every entry's name, mode and contents."""
    return {
        str(path.relative_to(folder)): (
            path.lstat().st_mode,
            path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes(),
        )
        for path in folder.rglob("*")
    }
