"""The real GPU natives on a stand-in for NVIDIA's driver. They claim and compile, and run nothing.

Each release's natives are a large download, so the tests on all but one are marked `long`.
"""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from support.jvms import skipping_where_unavailable
from support.plans import with_settings_only
from support.sessions import logged, refusal, soft_placement, stock_bundle, xla
from testbed import stand_in_cuda
from testbed.driving import call, compiled_parts
from testbed.stand_in_cuda import FAILING_PTXAS, claims, cuda_folder
from tfxla import Runtime, doctor
from tfxla.jvm.driver import builder, java, java_path
from tfxla.jvm.process import ChildError

pytestmark = [pytest.mark.gpu, pytest.mark.slow]
without_toolkit = pytest.mark.skipif(
    any(Path("/usr/local").glob("cuda*")), reason="needs a machine without CUDA's toolkit"
)

X = {"x": np.ones((2, 4), np.float32)}


@pytest.fixture(autouse=True)
def available():
    with skipping_where_unavailable():
        stand_in_cuda.environment(stand_in_cuda.nvcc())


@pytest.fixture
def commands_see_it(monkeypatch):
    for name, value in stand_in_cuda.environment().items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")


def environment_with_wheel(root):
    """A Python environment that has NVIDIA's wheel, where TensorFlow Java does not look."""
    wheel = root / "my env" / "lib" / "python3.11" / "site-packages" / "nvidia" / "cuda_nvcc"
    wheel.parent.mkdir(parents=True)
    wheel.symlink_to(stand_in_cuda.nvcc())
    return {"VIRTUAL_ENV": str(root / "my env")}


def exponentiate(model, mode):
    """Returns the compiled parts, and why there are none."""
    with builder(mode).signatures("fixed").build().load(java_path(model.folder)) as served:
        return compiled_parts(served, X), dict(served.stats().fallbacks())


@without_toolkit
@pytest.mark.parametrize(
    "release",
    ["1.1.0", *(pytest.param(each, marks=pytest.mark.long) for each in ("1.0.0", "1.2.0"))],
)
def test_model_without_xla_needs_libdevice_and_the_advised_setting_cures_it(
    models, tmp_path, release
):
    model = models("plain")
    with stand_in_cuda.start(release, **environment_with_wheel(tmp_path)) as child:
        with pytest.raises(ChildError, match=r"stripping XLA is no cure(?s:.*)JIT comp") as error:
            child.call(exponentiate, model, "OFF")
        with pytest.raises(ChildError, match=r"XLA cannot run CUDA's ptxas\. Start the JVM with"):
            child.call(enable, model)
    (flags,) = shlex.split(re.search(r"with XLA_FLAGS=(.*?), or give", error.value.message)[1])
    with stand_in_cuda.start(release, XLA_FLAGS=flags) as child:
        assert child.call(exponentiate, model, "OFF") == ([], {})
        parts, fallbacks = child.call(exponentiate_unchecked, model)
    assert (len(parts), fallbacks) == (1, {})


def exponentiate_unchecked(model):
    options = builder("COMPILE").signatures("fixed").checkAnswers(False).strict(True)
    with options.build().load(java_path(model.folder)) as served:
        return compiled_parts(served, X), dict(served.stats().fallbacks())


def enable(model):
    with stock_bundle(model.folder, soft_placement()) as bundle:
        xla().enable(bundle.session())


def probe_unguarded():
    java("dev.tfxla.internal.runtime.XlaProbe").run(soft_placement(), "/device:GPU:0")


@without_toolkit
@pytest.mark.long
@pytest.mark.parametrize(
    ("release", "ptxas", "advice"),
    [
        ("0.5.0", None, "cannot run CUDA's ptxas"),
        ("0.5.0", FAILING_PTXAS, "ptxas fails on.*Unsupported .version"),
        ("1.0.0", FAILING_PTXAS, "ptxas fails on.*Unsupported .version"),
    ],
    ids=["missing-0.5.0", "failing-0.5.0", "failing-1.0.0"],
)
def test_check_survives_a_ptxas_that_aborts_tensorflow(models, tmp_path, release, ptxas, advice):
    with stand_in_cuda.start(release, cuda_folder(tmp_path / "my cuda", ptxas=ptxas)) as child:
        with pytest.raises(ChildError, match=f"XLA does not work on GPU:0.*{advice}"):
            child.call(enable, models("plain"))
        parts, fallbacks = child.call(exponentiate, models("plain"), "COMPILE")
        assert not parts
        assert re.search(advice, fallbacks["fixed"])
        with pytest.raises(Exception, match="The Java process died"):
            child.call(probe_unguarded)


@pytest.mark.long
@pytest.mark.parametrize("release", ["0.5.0", "1.0.0"])
def test_check_lets_a_sound_ptxas_compile(models, release):
    with stand_in_cuda.start(release, stand_in_cuda.nvcc()) as child:
        parts, fallbacks = child.call(exponentiate_unchecked, models("plain"))
    assert (len(parts), fallbacks) == (1, {})


@pytest.mark.parametrize("release", ["0.4.0"])
def test_the_oldest_natives_have_no_xla_for_a_gpu(loadable, release):
    with stand_in_cuda.start(release, stand_in_cuda.nvcc()) as child:
        parts, fallbacks = child.call(exponentiate, loadable("plain"), "COMPILE")
    assert not parts
    assert re.search("no XLA for this device.*not find registered platform", fallbacks["fixed"])


def hiding_gpus():
    return soft_placement().toBuilder().putDeviceCount("GPU", 0).build()


def serve_on_the_cpu(model):
    planned = xla().fromPlan(java_path(model.folder)).config(hiding_gpus())
    assert planned.build().toConfig().getInterOpParallelismThreads() == -1
    with (
        planned.mode(java("dev.tfxla.XlaMode").COMPILE)
        .build()
        .load(java_path(model.folder)) as served
    ):
        model.check(call(served, model.inputs))
    with refusal("ConfigProto leaves the GPU out"):
        planned.requireGpu(True).build().load(java_path(model.folder))


def serve_on_the_second_card(for_gpu, for_cpu):
    config = soft_placement().toBuilder()
    config.getGpuOptionsBuilder().setVisibleDeviceList("1").setAllowGrowth(True)

    def load(model):
        planned = xla().fromPlan(java_path(model.folder)).config(config.build())
        return planned.mode(java("dev.tfxla.XlaMode").AUTO).build().load(java_path(model.folder))

    with logged() as log, load(for_gpu) as served:
        assert not served.stats().fallbacks()
        assert re.search("measured on Tesla T4 and .* this is Stand-in CUDA card 0 and", log())
    with refusal("measured on a CPU, and this process uses a GPU.*device_count", kind="BAD_PLAN"):
        load(for_cpu)


def test_no_session_has_other_gpu_options_than_the_users(models):
    for_cpu, for_gpu = models("plain"), models("plain")
    with_settings_only(for_cpu, "CPU")
    with_settings_only(for_gpu, "GPU", "Tesla T4")
    with stand_in_cuda.start("1.1.0", stand_in_cuda.nvcc()) as child:
        child.call(serve_on_the_cpu, for_cpu)
        assert claims(child.log()) == {}
        child.call(serve_on_the_second_card, for_gpu, for_cpu)
        ((card, megabytes),) = claims(child.log()).items()
    assert card == 1
    assert 0 < megabytes < 100


def enable_on_the_first_card(model):
    config = soft_placement().toBuilder()
    config.getGpuOptionsBuilder().setVisibleDeviceList("0")
    with stock_bundle(model.folder, config.build()) as bundle:
        xla().enable(bundle.session())


def test_enable_opens_no_card_that_the_session_left_alone(models):
    with stand_in_cuda.start("1.1.0", stand_in_cuda.nvcc()) as child:
        child.call(enable_on_the_first_card, models("plain"))
        assert claims(child.log()).keys() == {0}


def test_the_probe_claims_only_the_card_that_the_model_uses(models):
    with stand_in_cuda.start("1.1.0", stand_in_cuda.nvcc()) as child:
        child.call(enable, models("plain"))
        claimed = claims(child.log())
    assert (claimed[0] > 0, claimed[1]) == (True, 0)


@pytest.mark.usefixtures("commands_see_it")
def test_a_commands_children_leave_memory_for_each_other_and_name_the_card(models):
    runtime = Runtime(gpu=True)
    assert runtime.hardware().gpu == "Stand-in CUDA card 0"
    with runtime.start() as child:
        child.call(load_only, models("plain"))
        assert 0 < claims(child.log())[0] < 100


def load_only(model):
    stock_bundle(model.folder, soft_placement()).close()


def compile_with_cache(model, cache):
    java("dev.tfxla.XlaFlags").builder().diskCache(java_path(cache)).build().apply()
    exponentiate_unchecked(model)


def test_disk_cache_keeps_each_models_programs_apart(models, tmp_path):
    cache, calls = tmp_path / "cache", tmp_path / "calls"
    counting = f'[ "$1" = --version ] || echo >> "{calls}"; exec "$NVCC/bin/ptxas" "$@"'
    cuda, model = cuda_folder(tmp_path / "cuda", ptxas=counting), models("plain")

    def assemblies(cards):
        calls.write_text("")
        env = {"STAND_IN_CARDS": cards, "CUDA_VISIBLE_DEVICES": "0,1"}
        with stand_in_cuda.start("1.1.0", cuda, **env) as child:
            child.call(compile_with_cache, model, cache)
        return len(calls.read_text())

    first = assemblies("A, 8.0")
    assert assemblies("A, 8.0\nA, 8.0") < first
    (for_cpu, for_gpu) = sorted(cache.iterdir())
    assert for_gpu.name.startswith(f"{for_cpu.name}-gpu-")
    assert not any("GPU" in entry.name for entry in for_cpu.iterdir())
    assert assemblies("B, 8.6") == first
    assert assemblies("A, 8.0\nB, 8.6") == first  # which of the two is not known
    assert len(list(cache.iterdir())) == 3


@without_toolkit
@pytest.mark.usefixtures("commands_see_it")
def test_doctor_compares_the_card_and_finds_the_tools(monkeypatch, tmp_path):
    monkeypatch.setenv("STAND_IN_CARDS", "NVIDIA GeForce RTX 5090, 12.0\nTesla K80, 3.7")
    monkeypatch.setenv(*environment_with_wheel(tmp_path).popitem())
    report = doctor(Runtime(gpu=True))
    assert [card.capability for card in report.cards] == ["12.0", "3.7"]
    problems = {problem.kind: problem for problem in report.problems}
    assert {kind: problem.severity for kind, problem in problems.items()} == {
        "gpu_newer_than_natives": "note",
        "gpu_older_than_natives": "note",
        "no_ptxas": "error",
        "no_libdevice": "error",
        "no_convolution": "error",  # the stand-in for cuDNN has none
    }
    assert "only for 6.0, 7.0, 8.0, 8.9, 9.0" in problems["gpu_newer_than_natives"].message
    assert "0.4 or 0.5 has code" in problems["gpu_older_than_natives"].remedy
    assert "even without XLA" in problems["no_libdevice"].message
    assert str(tmp_path / "my env") in problems["no_libdevice"].remedy
