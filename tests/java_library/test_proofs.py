"""Rows are merged, and lengths padded, only where the graph proves that no answer changes."""

import jpype
import numpy as np
import pytest

from support.merging import assert_as_if_alone, busy, hidden, merging, together
from support.models import assert_same
from support.proofs import obstacles
from support.serving import arrays, axis, compiling, load
from support.sessions import logged, refusal
from testbed.driving import call, compiled_parts
from testbed.fuzzing.proofs import running
from testbed.fuzzing.proofs.breaking import HELD, LENGTH, ROWS, verdicts
from testbed.models import exported
from tfxla import rewrite
from tfxla.jvm.driver import builder, java, tensors

NATIVE = "org.tensorflow.exceptions.TFInvalidArgumentException"
PROGRAMS = (*range(24), 16393)  # the last rolls its rows


@pytest.fixture
def tfxla_jvm(jvms):
    return jvms.cpu()


def floats(*rows):
    return [{"x": np.float32([row])} for row in rows]


def is_warned_of(op, log):
    (warning,) = (line for line in log.splitlines() if "WARNING" in line)
    return f"({op})" in warning


def outcome(model, inputs, signature):
    try:
        return call(model, inputs, signature)
    except java(NATIVE):
        return {}


@pytest.mark.usefixtures("tfxla_jvm")
@pytest.mark.parametrize(
    ("name", "op", "mine", "theirs"),
    [
        ("stable_softmax", "Max", [1, 2], [500, 0]),
        ("imputed", "Max", [np.nan, 2], [98765, 0]),
        ("rescaled", "Max", [0.5, 1], [255, 0]),
        ("counted", "UniqueWithCounts", [555, 0], [555, 1]),
        ("flat_gather", "Mul", [1, 99], [777, 0]),
        ("checked_together", "Any", [200, 300], [1, 2]),
    ],
)
def test_calls_that_could_affect_each_other_run_alone(name, op, mine, theirs):
    model, calls = exported("mixing_rows"), floats([1, 2], [2, 1], mine, theirs)
    options = merging(compiling()).signatures(name)
    with load(builder("OFF"), model) as plain:
        alone = [outcome(plain, each, name) for each in calls]
        both = outcome(plain, {"x": np.float32([mine, theirs])}, name)
    assert not alone[2] or not np.allclose(both["y"][:1], alone[2]["y"])
    with logged() as log, load(options, model) as served:
        for future, expected in zip(together(served, calls, name), alone, strict=True):
            assert_same(arrays(future.join()) if expected else {}, expected)
            assert future.handle(lambda _, error: error is None).join() == bool(expected)
        assert not served.stats().batchSizes()
        assert is_warned_of(op, log())
    with refusal(rf"\({op}\).*assumeIndependentRows", kind="ANSWERS_DIFFER"):
        load(options.strict(True), model)


@pytest.mark.usefixtures("tfxla_jvm")
@pytest.mark.parametrize(
    ("name", "op"),
    [
        ("rarely_summed", "Sum"),
        ("last", "StridedSlice"),
        ("stretched", "Greater"),
        ("loud", "Mean"),
    ],
)
def test_a_length_that_is_not_masked_is_not_padded(name, op):
    model, (inputs,) = exported("unmasked_lengths"), floats([12, 9, 63])
    options = compiling().signatures(name).batchBuckets(1, 2).axisBuckets(axis(8).input("x", 1, 0))
    with logged() as log, load(options, model) as served, load(builder("OFF"), model) as plain:
        expected = call(plain, inputs, name)
        padded = call(plain, {"x": np.pad(inputs["x"], [(0, 0), (0, 5)])}, name)
        assert not np.allclose(padded["y"], expected["y"])
        assert_same(call(served, inputs), expected)
        assert compiled_parts(served, inputs)
        assert is_warned_of(op, log())
    with refusal(rf"x axis 1 cannot be padded.*\({op}\)", kind="ANSWERS_DIFFER"):
        load(options.strict(True), model)


@pytest.mark.usefixtures("tfxla_jvm")
@pytest.mark.parametrize(
    ("name", "x", "mask"),
    [
        ("attended", [1, 2, 3], [0, 0, 0]),
        ("attended", [-3e4, -3e4, -3e4], [1, 1, 1]),
        ("third", [1, 2], [1, 1]),
        ("looked_up", [9, 2, 3], [1, 1, 1]),
    ],
    ids=["all masked", "below the penalty", "too short", "padding that fails"],
)
def test_a_call_that_the_proof_does_not_cover_is_not_padded(name, x, mask):
    model, odd = exported("masked_lengths"), {"x": np.float32([x]), "mask": np.int32([mask])}
    usual = {"x": np.float32([[1, 2, 3, 4]]), "mask": np.int32([[1, 1, 1, 0]])}
    options = compiling().signatures(name).strict(True).batchBuckets(1, 2)
    options = merging(options.axisBuckets(axis(8).input("x", 1, 0).input("mask", 1, 0)))
    with load(options, model) as served, load(builder("OFF"), model) as plain:
        expected = outcome(plain, odd, name)
        assert_same(outcome(served, odd, name), expected)
        assert served.stats().paddingWaste() == 0
        futures = together(served, [usual, odd], name)
        assert_as_if_alone(
            model, [usual, odd][: 1 + bool(expected)], futures[: 1 + bool(expected)], name
        )
        assert compiled_parts(served, usual)
        assert served.stats().paddingWaste() > 0


@pytest.mark.usefixtures("tfxla_jvm")
@pytest.mark.parametrize("name", ["masked_lstm", "tabular", "speech", "keras3"])
def test_keras_models_are_proven_and_merged(name):
    model = exported(name)
    options = merging(builder("OFF")).signatures("serving_default").strict(True)
    with load(options, model) as served, tensors(model.inputs()) as fed:
        with busy(served):
            futures = [served.callAsync(fed) for _ in range(2)]
        for future in futures:
            assert_same(arrays(future.join()), model.outputs())
        assert sum(served.stats().batchSizes().values()) == 1


@pytest.mark.usefixtures("tfxla_jvm")
def test_examples_are_merged_with_no_sample_to_go_by():
    model, of = exported("tabular"), java("dev.tfxla.XlaInputs").of
    examples = [(model.folder / f"example{row}").read_bytes() for row in range(3)]
    with load(merging().signatures("examples").strict(True), model) as served:
        with busy(served):
            futures = [served.callAsync(of("x", jpype.JByte[:, :]([it]))) for it in examples]
        found = np.concatenate([arrays(future.join())["y"] for future in futures])
        assert_same({"y": found}, model.outputs())
        assert dict(served.stats().batchSizes()) == {3: 1}


@pytest.mark.slow
@pytest.mark.usefixtures("tfxla_jvm")
@pytest.mark.parametrize(
    "name",
    [
        *("minilm", "cross_encoder", "wav2vec2"),
        *(pytest.param(it, marks=pytest.mark.long) for it in ("bert", "resnet50", "convnext")),
    ],
)
def test_the_proof_reaches_real_exports(name):
    found = obstacles(exported(name).folder)
    assert found.pop(ROWS) is None
    if name == "wav2vec2":
        assert "layer_norm/moments/mean (Mean)" in found[LENGTH]
    else:
        assert not any(found.values())


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in ("speech", "depthwise", "channels_first", "grouped_3d", "keras3")),
        *((name, {"add": True}) for name in ("text", "tabular", "masked_lstm")),
    ],
)
def test_a_rewrite_keeps_what_was_proven(jvms, models, name, options):
    model = models(name)
    before = jvms.cpu().call(obstacles, model.folder)
    assert rewrite(model.folder, verify=False, **options).edits
    after = jvms.cpu().call(obstacles, model.folder)
    assert after[ROWS] is None
    assert {it for it in after if after[it]} == {it for it in before if before[it]}


def node(name, op, *inputs, **attrs):
    """In protobuf's text format. The attribute T is float32, unless it is given."""
    fields = [f"name: '{name}' op: '{op}'", *(f"input: '{it}'" for it in inputs)]
    for key, value in ({"T": "type: DT_FLOAT"} | attrs).items():
        fields.append(f"attr {{ key: '{key}' value {{ {value} }} }}")
    return " ".join(fields)


def dims(*sizes):
    return " ".join(f"dim {{ size: {size} }}" for size in sizes)


def integers(name, values):
    tensor = f"tensor_shape {{ {dims(*np.shape(values))} }} int_val: {np.ravel(values).tolist()}"
    return node(
        name, "Const", dtype="type: DT_INT32", value=f"tensor {{ dtype: DT_INT32 {tensor} }}"
    )


def prover_of(shapes, body, functions=""):
    """For a graph from float inputs of these shapes to its node y."""

    def parsed(kind, text):
        message = java(f"org.tensorflow.proto.{kind}").newBuilder()
        java("com.google.protobuf.TextFormat").merge(text, message)
        return message.build()

    signature = "outputs { key: 'y' value { name: 'y:0' } }"
    for name, shape in shapes.items():
        body = [node(name, "Placeholder", dtype="type: DT_FLOAT"), *body]
        info = f"name: '{name}:0' dtype: DT_FLOAT tensor_shape {{ {dims(*shape)} }}"
        signature += f" inputs {{ key: '{name}' value {{ {info} }} }}"
    graph = " ".join(f"node {{ {it} }}" for it in body) + f" library {{ {functions} }}"
    index = java("dev.tfxla.internal.graph.GraphIndex")(parsed("GraphDef", graph))
    return java("dev.tfxla.internal.proof.AxisProof$Prover")(
        index, parsed("SignatureDef", signature)
    )


@pytest.mark.usefixtures("tfxla_jvm")
@pytest.mark.parametrize(("scale", "is_padded"), [(2, True), (np.inf, False)])
def test_padding_stands_in_for_the_zeros_of_a_pad_only_if_the_call_is_finite(scale, is_padded):
    """Padding times infinity is NaN, where the lone call has the Pad's zero."""
    body = [
        node("scaled", "Mul", "x", "scale"),
        integers("edges", [[0, 0], [0, 1]]),
        node("y", "Pad", "scaled", "edges"),
    ]
    length = java("dev.tfxla.internal.padding.BucketedAxis").of(8).withInput("x", 1, 0)
    proof = prover_of({"x": (-1, -1), "scale": (-1, 1)}, body).ofLength(
        length.withOutput("y", 1, lambda size: size + 1), java("java.util.ArrayList")()
    )
    assert not proof.obstacle.isPresent()
    with tensors({"x": np.float32([[1, 2]]), "scale": np.float32([[scale]])}) as fed:
        view = java("dev.tfxla.internal.tensor.TensorView").of
        views = {name: view(tensor) for name, tensor in fed.items()}
        assert proof.preconditions.holdFor(views) == is_padded


@pytest.mark.usefixtures("tfxla_jvm")
def test_the_batch_size_is_followed_through_branches_that_lay_it_out_differently():
    ints = {"T": "type: DT_INT32"}
    functions = " ".join(
        f"function {{ signature {{ name: 'expand{at}' input_arg {{ name: 's' type: DT_INT32 }}"
        f" output_arg {{ name: 'r' type: DT_INT32 }} }} node_def {{ {integers('at', at)} }}"
        f" node_def {{ {node('e', 'ExpandDims', 's', 'at:output:0', **ints)} }}"
        " ret { key: 'r' value: 'e:output:0' } }"
        for at in (0, 1)
    )
    types = dict.fromkeys(("Tin", "Tout"), "list { type: DT_INT32 }")
    branches = {
        "then_branch": "func { name: 'expand0' }",
        "else_branch": "func { name: 'expand1' }",
    }
    body = [
        node("shape", "Shape", "x"),
        node("either", "StatelessIf", "choice", "shape", **types, **branches),
        node("floats", "Cast", "either", DstT="type: DT_FLOAT"),
        integers("both", [0, 1]),
        node("total", "Sum", "floats", "both"),
        node("y", "Mul", "x", "total"),
    ]
    rows = java("dev.tfxla.internal.padding.BucketedAxis").of(8).withInput("x", 0, None)
    proof = prover_of({"x": (-1, 2), "choice": ()}, body, functions).ofRows(
        rows.withOutput("y", 0, lambda size: size)
    )
    assert "(StatelessIf)" in proof.obstacle.orElse("")


def with_a_wrong_rule(programs, op):
    """The op is taken to work within the last axis."""
    field = java("dev.tfxla.internal.proof.Interpreter").class_.getDeclaredField("RULES")
    field.setAccessible(True)
    rules = hidden(field.get(None), "byOp")
    right = rules.put(op, rules.get("AdjustHue"))
    try:
        return verdicts(programs)
    finally:
        rules.put(op, right)


@pytest.mark.slow
def test_no_hostile_neighbour_breaks_a_proof_unless_a_rule_is_wrong(jvms, tmp_path):
    programs = running.export(PROGRAMS, tmp_path)
    found = jvms.cpu().call(verdicts, programs)
    assert running.broken(found) == {}
    held = [axis for (_, axis), verdict in found.items() if verdict == HELD]
    assert min(held.count(ROWS), held.count(LENGTH)) >= 5
    planted = running.broken(jvms.cpu().call(with_a_wrong_rule, programs, "Roll"))
    assert {axis for _, axis in planted} == {ROWS, LENGTH}


@pytest.mark.usefixtures("tfxla_jvm")
@pytest.mark.parametrize("of", ["x", "list"])
def test_a_lists_handle_has_not_the_shape_of_its_contents(of):
    """Zeros in the shape of the handle are a scalar, which has no rows."""
    body = [
        integers("item", [2]),
        node("list", "TensorListFromTensor", "x", "item", element_dtype="type: DT_FLOAT"),
        node("shape", "Shape", of, T=f"type: {'DT_FLOAT' if of == 'x' else 'DT_VARIANT'}"),
        integers("zero", 0),
        node("y", "Fill", "shape", "zero", T="type: DT_INT32"),
    ]
    rows = java("dev.tfxla.internal.padding.BucketedAxis").of(8).withInput("x", 0, None)
    proof = prover_of({"x": (-1, 2)}, body).ofRows(rows.withOutput("y", 0, lambda size: size))
    assert proof.obstacle.isPresent() == (of == "list")
