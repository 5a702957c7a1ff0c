"""Files that would take time or memory without bound. Each command here runs under a memory cap."""

import io
import sys
import zipfile
from functools import partial

import numpy as np
import pytest

from support.commands import run
from support.jvms import observe
from support.models import editing, nodes, snapshot
from tfxla import TfxlaError, inspect, rewrite
from tfxla.graph import attrs
from tfxla.graph.index import Graph
from tfxla.jvm.process import ChildError
from tfxla.model import limits
from tfxla.model.schema import dtype_number
from tfxla.samples.npz import read_arrays

FLOAT = dtype_number("float32")


def capped(*command, gigabytes=2, status=1):
    if sys.platform != "linux":
        pytest.skip("only Linux enforces a cap on memory")
    import resource

    cap = partial(resource.setrlimit, resource.RLIMIT_DATA, (gigabytes << 30,) * 2)
    return run(*command, status=status, preexec_fn=cap).stderr


def nest(folder, depth, *, calls_each=1, last_calls=None):
    """Passes the model's output down a chain of functions that hand it back."""
    with editing(folder) as model:
        graph = Graph(model.meta_graphs[0])
        for level in range(depth):
            function = graph.meta.graph_def.library.function.add()
            function.signature.name = f"f{level}"
            function.signature.input_arg.add(name="x", type=FLOAT)
            function.signature.output_arg.add(name="y", type=FLOAT)
            callee, value = f"f{level + 1}" if level + 1 < depth else last_calls, "x"
            for number in range(calls_each if callee else 0):
                make_call(function.node_def.add(name=f"call{number}"), callee, value)
                value = f"call{number}:output:0"
            function.ret["y"] = value
        (output,) = graph.meta.signature_def["serving_default"].outputs.values()
        make_call(graph.main.add("nested"), "f0", output.name)
        output.name = "nested:0"


def make_call(node, callee, value):
    node.op, node.input[:], node.attr["f"].func.name = "PartitionedCall", [value], callee
    for key in ("Tin", "Tout"):
        node.attr[key].list.type.append(FLOAT)


def nested_text(folder):
    (folder / "saved_model.pb").unlink()
    opening = "attr { value { func { "
    graph = f"node {{ {opening * 5000} {'} } } ' * 5000} }}"
    (folder / "saved_model.pbtxt").write_text(f"meta_graphs {{ graph_def {{ {graph} }} }}")


def wrapped(number, data):
    size, length = len(data), b""
    while size >= 0x80:
        length, size = length + bytes([size & 0x7F | 0x80]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + data


def with_nodes(folder, data):
    """Appends a MetaGraph whose GraphDef holds `data`."""
    with (folder / "saved_model.pb").open("ab") as file:
        file.write(wrapped(2, wrapped(2, data)))


def nested_messages(folder):
    value = b""
    for _ in range(5000):
        value = wrapped(10, wrapped(2, wrapped(2, value)))  # a function's attribute, again
    with_nodes(folder, wrapped(1, wrapped(5, wrapped(2, value))))


def sparse(name, size):
    def grow(folder):
        if name.endswith("txt"):
            (folder / "saved_model.pb").rename(folder / name)
        with (folder / name).open("ab") as file:
            file.truncate(size)

    return grow


PAST_THE_LIMITS = {
    "calls itself": (partial(nest, depth=1, last_calls="f0"), "recursive"),
    "calls its caller": (partial(nest, depth=3, last_calls="f1"), "recursive"),
    "one call too deep": (partial(nest, depth=limits.CALL_DEPTH + 1), "past the limit of 64"),
    "far too deep": (partial(nest, depth=20_000), "past the limit of 64"),
    "doubles at each level": (partial(nest, depth=60, calls_each=2), "calls inlined"),
    "nested text": (nested_text, "nests too deeply"),
    "nested messages": (nested_messages, "nests too deeply"),
    "huge graph": (sparse("saved_model.pb", 1 << 34), "past the limit"),
    "huge text": (sparse("saved_model.pbtxt", 1 << 29), "past the limit"),
}


@pytest.mark.parametrize(("spoil", "cause"), PAST_THE_LIMITS.values(), ids=PAST_THE_LIMITS)
def test_model_past_a_limit_is_refused_by_python_and_by_java(jvms, models, spoil, cause):
    model = models("plain")
    spoil(model.folder)
    assert cause in capped("tfxla-rewrite", model.folder)
    with pytest.raises(ChildError, match=cause):
        jvms.cpu().call(observe, model.folder, model.inputs)


def test_model_at_the_limit_of_depth_is_rewritten_and_runs(jvms, models):
    model = models("plain")
    nest(model.folder, limits.CALL_DEPTH)
    assert not inspect(model.folder).findings
    assert rewrite(model.folder, add=True).changed
    result = jvms.cpu().call(observe, model.folder, model.inputs)
    assert result.used_xla
    model.check(result.outputs)


@pytest.mark.parametrize(
    ("count", "cause"), [(limits.NODES + 1, "1,000,000 nodes"), (40_000_000, "GB to parse")]
)
def test_flood_of_empty_nodes_is_refused(models, count, cause):
    folder = models("plain").folder
    with_nodes(folder, wrapped(1, b"") * count)
    assert cause in capped("tfxla", "inspect", folder, gigabytes=3)
    (folder / "saved_model.pb").unlink()


def test_flood_of_text_messages_is_refused(models):
    folder = models("plain").folder
    (folder / "saved_model.pb").unlink()
    (folder / "saved_model.pbtxt").write_bytes(b"{" * (limits.TEXT_GRAPH_MESSAGES + 1))
    assert "20,000,000 messages" in capped("tfxla", "inspect", folder)


def test_large_graph_within_the_limits_is_read(models):
    folder = models("speech").folder
    with editing(folder) as model:
        model.meta_graphs[0].meta_info_def.any_info.value = bytes(50_000_000)
    assert rewrite(folder, dry_run=True).changed


def test_huge_checkpoint_index_and_undo_data_are_refused(models):
    folder = models("speech").folder
    rewrite(folder)
    (folder / "tfxla-undo/manifest.json").write_text("[" * 100_000)
    assert "is damaged" in capped("tfxla-rewrite", folder, "--undo")
    for name, action in [
        ("tfxla-undo/manifest.json", "--undo"),
        ("variables/variables.index", "--strip"),
    ]:
        sparse(name, 1 << 34)(folder)
        assert "past the limit" in capped("tfxla-rewrite", folder, action)


def test_sizes_that_a_graph_only_claims_cost_nothing(models):
    folder = models("indexing").folder
    with editing(folder) as model:
        for node in nodes(model):
            if node.op == "Const" and attrs.dtype(node, "dtype").name == "int32":
                tensor = node.attr["value"].tensor
                tensor.tensor_content = b""
                for shape in (tensor.tensor_shape, *node.attr["_output_shapes"].list.shape):
                    for dim in shape.dim[:1]:
                        dim.size = 1 << 40
    capped("tfxla", "inspect", folder, status=0)

    folder = models("grouped_3d").folder
    with editing(folder) as model:
        functions = model.meta_graphs[0].graph_def.library.function
        for argument in (each for function in functions for each in function.arg_attr.values()):
            for shape in argument.attr["_output_shapes"].list.shape:
                if len(shape.dim) == 5 and shape.dim[0].size < 0:
                    shape.dim[4].size = 1 << 40
    before = snapshot(folder)
    assert "groups, past the limit" in capped("tfxla-rewrite", folder)
    assert snapshot(folder) == before


def header(dtype, *shape):
    written = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        written, {"descr": dtype, "fortran_order": False, "shape": shape}
    )
    return written.getvalue()


@pytest.mark.parametrize(
    ("method", "contents", "claimed", "cause"),
    [
        (zipfile.ZIP_DEFLATED, header("<f4", 1 << 38), 1 << 40, "unpacks to more than"),
        (zipfile.ZIP_DEFLATED, header("<f4", 1 << 38), None, "not a readable"),
        (zipfile.ZIP_DEFLATED, header("<f4", 1 << 20) + bytes(4 << 20), 200, "not a readable"),
        (zipfile.ZIP_BZIP2, header("<f4", 1) + bytes(4), None, "NumPy does not use"),
        (zipfile.ZIP_STORED, header("<U0", 1 << 40), None, "holds more than|not a readable"),
        (zipfile.ZIP_STORED, header("<f4", 1).replace(b"(1,)", b"((1,"), None, "not a readable"),
    ],
    ids=["says so", "in its header", "hides it", "bzip2", "empty strings", "open bracket"],
)
def test_inputs_file_that_expands_is_refused(tmp_path, method, contents, claimed, cause):
    with zipfile.ZipFile(tmp_path / "x.npz", "w", method) as archive:
        archive.writestr("x.npy", contents)
        archive.filelist[0].file_size = claimed or len(contents)
    with pytest.raises(TfxlaError, match=cause):
        read_arrays(tmp_path / "x.npz")


def test_inputs_file_with_too_many_arrays_or_values_is_refused(tmp_path, monkeypatch):
    np.savez(tmp_path / "arrays.npz", *range(limits.INPUT_ARRAYS + 1))
    with pytest.raises(TfxlaError, match="more than 10,000 arrays"):
        read_arrays(tmp_path / "arrays.npz")

    monkeypatch.setattr(limits, "INPUT_VALUES", 5)
    np.savez(tmp_path / "values.npz", np.zeros(3), np.zeros(3))
    with pytest.raises(TfxlaError, match="more than 5 values"):
        read_arrays(tmp_path / "values.npz")
