"""One case for each reader in Python. Each raises TfxlaError, or returns."""

import gzip
import io
import json
import re
import shutil
import zipfile
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from random import Random

import numpy as np
from google.protobuf import text_format

from testbed.fuzzing import mutations
from testbed.models import exported
from testbed.records import framed
from tfxla import Runtime, TfxlaError, inspect, rewrite, undo
from tfxla.graph.index import Graph
from tfxla.graph.reading import read_model
from tfxla.model.folder import WARM_UP_FILE, locate
from tfxla.model.schema import new_saved_model
from tfxla.samples.given import given_samples
from tfxla.samples.intake import Intake, intakes
from tfxla.samples.npz import read_arrays
from tfxla.samples.values import as_array

MODELS = (
    *("plain", "control_flow", "marked_everywhere", "stateful", "jax_module", "half_mean"),
    *("depthwise", "channels_first", "grouped_3d", "flat", "jit_scope", "xla_compile"),
    *("large_constants", "constant_work", "indexing", "replaceable", "convolutions"),
)
_REWRITTEN = "Conv|Gather|Scatter|Const|Call|Mean|Sum|Pool|While|If"
_NO_JAVA = Runtime(classpath="")


def damaged_graph(random: Random, folder: Path) -> None:
    """Writes a model that parses, in which a few nodes are wrong."""
    file = _copy(random.choice(MODELS), folder) / "saved_model.pb"
    saved = new_saved_model()
    saved.ParseFromString(file.read_bytes())
    meta = saved.meta_graphs[0]
    functions = list(meta.graph_def.library.function)
    by_op: dict[str, list[object]] = {}
    for node in (*meta.graph_def.node, *(node for f in functions for node in f.node_def)):
        by_op.setdefault(node.op, []).append(node)
    ops = sorted(by_op)
    weights = [10 if re.search(_REWRITTEN, op) else 1 for op in ops]
    for _ in range(random.randint(1, 12)):
        nodes = by_op[random.choices(ops, weights)[0]]
        choices = random.choice([nodes, nodes, nodes, functions or nodes, [meta]])
        mutations.of_message(random.choice(choices), random)
    file.write_bytes(saved.SerializeToString())


def graph(random: Random, folder: Path) -> None:
    damaged_graph(random, folder)
    preview = partial(rewrite, folder, dry_run=True, runtime=_NO_JAVA)
    with suppress(TfxlaError):
        preview(target="0.4.0")
    with suppress(TfxlaError):
        preview(add=True, cures=random.choice([("slices", "variables"), ("precompute",)]))
    inspect(folder)


def files(random: Random, folder: Path) -> None:
    """The bytes of a graph in either form, or of a checkpoint's index."""
    _copy("plain", folder)
    name = random.choice(["saved_model.pb", "saved_model.pbtxt", "variables/variables.index"])
    if name.endswith("txt"):
        saved = new_saved_model()
        saved.ParseFromString((folder / "saved_model.pb").read_bytes())
        (folder / name).write_text(text_format.MessageToString(saved))
        (folder / "saved_model.pb").unlink()
    (folder / name).write_bytes(mutations.of_bytes((folder / name).read_bytes(), random))
    inspect(folder)


def manifest(random: Random, folder: Path) -> None:
    rewrite(_copy("half_mean", folder), runtime=_NO_JAVA)
    file = folder / "tfxla-undo" / "manifest.json"
    if random.random() < 0.8:
        file.write_text(json.dumps(mutations.of_json(json.loads(file.read_text()), random)))
    else:
        file.write_bytes(mutations.of_bytes(file.read_bytes(), random))
    random.choice([undo, partial(rewrite, add=True, runtime=_NO_JAVA)])(folder)


def inputs(random: Random, folder: Path) -> None:
    """The archive's bytes, or an array's inside a sound archive."""
    array = np.arange(6).reshape(2, 3).astype(random.choice(["f4", "i8", "U3", "?", ">f8"]))
    np.save(member := io.BytesIO(), array)
    inner = random.random() < 0.6
    folder.mkdir()
    with zipfile.ZipFile(file := folder / "inputs.npz", "w", random.choice([0, 8])) as archive:
        data = mutations.of_bytes(member.getvalue(), random) if inner else member.getvalue()
        archive.writestr(zipfile.ZipInfo("x.npy"), data, archive.compression)
    if not inner:
        file.write_bytes(mutations.of_bytes(file.read_bytes(), random))
    dtype = random.choice(["float32", "int32", "string"])
    for array in read_arrays(file).values():
        with suppress(ValueError):  # which its callers word
            as_array(array, dtype)


def requests(random: Random, folder: Path) -> None:
    """A damaged file of each format, for a model that takes columns or Examples."""
    intake, model = _intake(name := random.choice(["by_columns", "by_examples"])), exported(name)
    files = [*sorted(model.folder.parent.glob("requests.*")), model.folder / WARM_UP_FILE]
    source = random.choice(files)
    data = mutations.of_bytes(source.read_bytes(), random)
    if source.suffix == ".json" and random.random() < 0.7:
        data = json.dumps(mutations.of_json(json.loads(source.read_bytes()), random)).encode()
    elif source.suffix not in (".json", ".csv") and random.random() < 0.8:
        first = source.read_bytes()[12 : 12 + int.from_bytes(source.read_bytes()[:8], "little")]
        data = framed([mutations.of_bytes(first, random)])
    folder.mkdir()
    (file := folder / source.name).write_bytes(
        gzip.compress(data) if random.random() < 0.1 else data
    )
    given_samples([file], model.folder, [intake], 4)


@cache
def _intake(name: str) -> Intake:
    folder = exported(name).folder
    return intakes(Graph(read_model(locate(folder)).meta_graphs[0]), folder)["serving_default"]


def _copy(name: str, folder: Path) -> Path:
    return shutil.copytree(exported(name).folder, folder)
