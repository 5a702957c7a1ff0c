"""The batching of rows behind tfxla-spark, which needs no Spark."""

import jpype
import numpy as np
import pytest

from support.models import editing
from support.serving import TEXT_INPUTS, compiling, open_tensors, oversize, tokens
from support.sessions import behind, logged, newest, refusal
from testbed.driving import Bundle
from tfxla.jvm.driver import builder, java, java_path, tensors

pytestmark = pytest.mark.usefixtures("tfxla_jvm")


def load_rows(options, model, signature=None):
    settings = behind(options.build())
    return java("dev.tfxla.internal.batch.RowBatcher")(java_path(model.folder), settings, signature)


def counts(stats, *names):
    count = java("dev.tfxla.internal.serve.StatsCounter$Count").valueOf
    return tuple(stats.get(count(name)) for name in names)


def random_rows(lengths):
    random = np.random.default_rng(lengths)
    return [
        dict(
            zip(
                TEXT_INPUTS,
                np.int32([random.integers(7, size=n), [1] * n, random.integers(2, size=n)]),
                strict=True,
            )
        )
        for n in lengths
    ]


def row_tensors(row):
    tensor, mapping = java("dev.tfxla.internal.batch.RowTensor"), java("java.util.HashMap")()
    for name, values in row.items():
        mapping.put(name, tensor(jpype.JLong[:](values.shape), jpype.JInt[:](values)))
    return mapping


def assert_as_if_alone(served, model, rows):
    answers = served.call(java("java.util.ArrayList")(list(map(row_tensors, rows))))
    with Bundle(model.folder) as plain:
        for row, answer in zip(rows, answers, strict=True):
            with tensors({name: values[None] for name, values in row.items()}) as fed:
                for name, expected in plain.call(fed).items():
                    actual = np.reshape(answer[name].values, tuple(answer[name].shape))
                    np.testing.assert_allclose(actual, expected[0], atol=1e-4, strict=True)


def test_rows_of_one_bucket_share_calls_and_nothing_compiles_later(loadable):
    model = loadable("text")
    with load_rows(compiling().batchBuckets(1, 4).axisBuckets(tokens(4, 8)), model) as served:
        warm = served.stats()
        # Seven that fit 4 tokens, five that fit 8, one that is oversize, and one that is empty.
        assert_as_if_alone(served, model, random_rows([3, 8, 1, 4, 5, 11, 2, 2, 7, 0, 6, 3, 8, 4]))
        since = served.stats().minus(warm)
        assert counts(since, "CALLS", "COMPILATIONS", "OVERSIZE_CALLS") == (2 + 2 + 1 + 1, 0, 1)


@newest
@pytest.mark.parametrize("seed", range(4))
def test_random_rows_keep_their_answers_and_leave_no_tensor_open(models, seed):
    model, random = models("text"), np.random.default_rng(seed)
    options = builder("AS_SAVED").batchBuckets(*map(int, random.integers(1, 9, 2)))
    with load_rows(options.axisBuckets(tokens(3, 9)) if seed % 2 else options, model) as served:
        rows = random_rows([*random.integers(12, size=60).tolist(), 600, 600])
        assert_as_if_alone(served, model, rows)
        before = open_tensors()
        served.call(java("java.util.ArrayList")(list(map(row_tensors, rows))))
        assert open_tensors() <= before


def call_rows(served, name, values):
    tensor = java("dev.tfxla.internal.batch.RowTensor")
    rows = [java("java.util.HashMap")({name: tensor(*each)}) for each in values]
    return [list(row["y"].values) for row in served.call(java("java.util.ArrayList")(rows))]


@newest
def test_rows_that_the_graph_may_mix_run_alone_whatever_padding_is_accepted(models):
    model, pair = models("mixing_rows"), jpype.JLong[:]([2])
    rows = [(pair, jpype.JFloat[:](it)) for it in ([1, 2], [3, 4], [np.nan, 2], [98765, 0])]
    for options in (builder("AS_SAVED"), compiling().acceptPaddingDifference()):
        with logged() as log, load_rows(options, model, "imputed") as served:
            assert call_rows(served, "x", rows) == [[1, 2], [3, 4], [0, 2], [98765, 0]]
            assert counts(served.stats(), "CALLS") == (4,)
            assert log().count("WARNING") == log().count("Max (Max)") == 1
    with refusal("assumeIndependentRows", kind="ANSWERS_DIFFER"):
        load_rows(compiling().strict(True), model, "imputed")
    load_rows(compiling().strict(True).batchBuckets(1), model, "imputed").close()


@newest
def test_a_batch_that_fails_where_its_rows_do_not_is_halved(models):
    texts = [jpype.JByte[:, :]([it]) for it in (b"ab", b"cd", b"e", b"f")]
    with load_rows(builder("AS_SAVED").strict(True), models("one_by_one")) as served:
        found = call_rows(served, "text", [(jpype.JLong[:]([]), it) for it in texts])
        assert found == [[ord(it)] for it in "bdef"]
        assert counts(served.stats(), "CALLS") == (2,)


@newest
def test_a_signature_for_one_row_gets_one_at_a_time(models):
    model = models("text")
    with editing(model.folder) as saved:
        for info in saved.meta_graphs[0].signature_def["serving_default"].inputs.values():
            info.tensor_shape.dim[0].size = 1
    options = compiling().axisBuckets(tokens(4)).oversize(oversize("THROW"))
    with load_rows(options, model) as served:
        assert_as_if_alone(served, model, random_rows([2, 2, 4]))
        assert counts(served.stats(), "CALLS", "COMPILATIONS") == (3, 1)
        with refusal("is 5, past the largest bucket", "java.lang.IllegalArgumentException"):
            served.check(row_tensors(random_rows([5])[0]))
