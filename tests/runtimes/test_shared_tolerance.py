"""Python and Java agree on which answers are the same."""

import numpy as np
import pytest

from tfxla.jvm.driver import java, to_tensor
from tfxla.running.comparison import Output, Tolerances, compare

NAN, INF = np.nan, np.inf

# The type, the expected values, the actual ones, and whether they are the same on a CPU and a GPU.
CASES = {
    "zeros against 9e-4": ("float32", [0, 0], [9e-4, 0], False, True),
    "zeros within the absolute tolerance": ("float32", [0, 0], [9e-7, 0], True, True),
    "the two zeros": ("float32", [0.0, -0.0], [-0.0, 0.0], True, True),
    "within the relative tolerance": ("float32", [100], [100.09], True, True),
    "past it": ("float32", [100], [100.11], False, True),
    "past it on a GPU too": ("float32", [100], [101.1], False, False),
    "a zero goes by the median": ("float32", [0, 0, 0, 10], [0.009, 0, 0, 10], True, True),
    "not by the largest": ("float32", [1, 1, 1000], [1.01, 1, 1000], False, True),
    "within the mean of the middle two": ("float32", [1, 99], [1.049, 99], True, True),
    "past the mean of the middle two": ("float32", [1, 99], [1.052, 99], False, True),
    "infinities are no part of the median": ("float32", [1, INF, INF], [2, INF, INF], False, False),
    "equal where not finite": ("float32", [NAN, INF, -INF, 1], [NAN, INF, -INF, 1], True, True),
    "NaN became a number": ("float32", [NAN, 1], [0, 1], False, False),
    "a number became NaN": ("float32", [0, 1], [NAN, 1], False, False),
    "an infinity became a number": ("float32", [INF], [3e38], False, False),
    "a number became infinite": ("float32", [3e38], [INF], False, False),
    "an infinity changed its sign": ("float32", [INF], [-INF], False, False),
    "an infinity became NaN": ("float32", [INF], [NAN], False, False),
    "no values": ("float32", [], [], True, True),
    "another shape": ("float32", [1], [1, 1], False, False),
    "float16 within": ("float16", [0, 100], [0.5, 100.5], True, True),
    "float16 zeros": ("float16", [0], [0.005], False, False),
    "bfloat16 within": ("bfloat16", [64], [67], True, True),
    "bfloat16 past": ("bfloat16", [64], [68], False, False),
    "float64 within": ("float64", [1], [1 + 9e-10], True, True),
    "float64 past": ("float64", [1], [1 + 2e-9], False, False),
    "equal integers": ("int32", [7, -7], [7, -7], True, True),
    "large integers": ("int64", [2**60], [2**60 + 1], False, False),
    "booleans": ("bool", [True, False], [True, True], False, False),
}


def same_in_java(dtype, expected, actual, gpu):
    tolerance = java("dev.tfxla.internal.graph.Tolerance")(java("java.util.ArrayList")(), gpu, 0)
    view = java("dev.tfxla.internal.tensor.TensorView").of
    with to_tensor(expected, dtype) as wanted, to_tensor(actual, dtype) as got:
        return not tolerance.excess("y", view(wanted), view(got)).isPresent()


@pytest.mark.parametrize("gpu", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_both_languages_give_the_verdict(jvms, name, gpu):
    dtype, *values, on_cpu, on_gpu = CASES[name]
    expected, actual = (np.array(each, dtype.replace("bfloat16", "float32")) for each in values)
    found = compare("y", Output(dtype, expected), Output(dtype, actual), Tolerances(gpu=gpu))
    in_java = jvms.cpu().call(same_in_java, dtype, expected, actual, gpu)
    same = on_gpu if gpu else on_cpu
    assert (found.problem is None, in_java) == (same, same)
