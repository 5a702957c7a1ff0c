"""XlaFlags and XlaSwitches, and who wins among environment, setter, Session and mark."""

import ctypes
import shlex

import pytest

from support.sessions import claiming, refusal, runner, stock_bundle, trace, xla
from testbed.driving import run_model
from tfxla.jvm.classpath import classpath
from tfxla.jvm.driver import builder, java, java_path, proto
from tfxla.jvm.process import ChildError, JavaProcess
from tfxla.runtimes.releases import DEFAULT_VERSION

WRONG = "java.lang.IllegalArgumentException"
ON = "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit"
OFF = "--tf_xla_auto_jit=-1 --tf_xla_cpu_global_jit"


def fresh(release=DEFAULT_VERSION, **env):
    return JavaProcess(classpath(release), env={"XLA_FLAGS": "", "TF_XLA_FLAGS": "", **env})


def flags():
    return java("dev.tfxla.XlaFlags").builder()


def level(name):
    return java("dev.tfxla.XlaAutoJit").valueOf(name)


def switch(name, value):
    getattr(java("dev.tfxla.XlaSwitches"), name)(level(value) if name == "autoJit" else value)


def compiles(model, jit_level=0, cpu_global_jit=False):
    config = proto("ConfigProto").newBuilder()
    options = config.getGraphOptionsBuilder().getOptimizerOptionsBuilder()
    options.setGlobalJitLevelValue(jit_level).setCpuGlobalJit(cpu_global_jit)
    with stock_bundle(model.folder, config.build()) as bundle:
        return trace(runner(bundle, model.inputs)).usedXla()


def apply_clustering(dump):
    flags().autoJit(level("ON")).cpuGlobalJit(True).dumpTo(java_path(dump)).build().apply()


def test_flags_reach_tensorflow_and_join_the_environments(release, models, tmp_path):
    dump = tmp_path / 'a "dump" \\ it\'s'
    inherited = {"TF_XLA_FLAGS": "--tf_xla_auto_jit=-1", "XLA_FLAGS": "--xla_dump_hlo_as_proto"}
    with fresh(release, **inherited) as child:
        child.call(apply_clustering, dump)
        assert child.call(compiles, models("flat"))
        child.call(apply_clustering, dump)  # the same again is not late
        with pytest.raises(ChildError, match="too late"):
            child.call(apply_clustering, tmp_path)
    assert list(dump.glob("*.hlo.pb"))


def runs_on_onednn(model, on):
    flags().oneDnn(on).build().apply()
    with stock_bundle(model.folder) as bundle:
        return any("Mkl" in op for op in trace(runner(bundle, model.inputs)).opsOutsideXla())


@pytest.mark.parametrize("on", [False, True])
def test_onednn_is_switched(models, on):
    with fresh(TF_ENABLE_ONEDNN_OPTS=str(int(not on))) as child:
        assert child.call(runs_on_onednn, models("long_window"), on) == on


@pytest.mark.usefixtures("tfxla_jvm")
def test_what_would_abort_the_jvm_is_refused(release):
    with refusal("no flag xla_dmp_to.*nearest are: xla_dump_to", WRONG):
        flags().flag("xla_dmp_to", "x")
    for name, value in [
        ("tf_xla_min_cluster_size", "four"),
        ("tf_xla_min_cluster_size", str(2**64)),
        ("xla_cpu_enable_fast_math", "yes"),
        ("tf_xla_auto_jit", "on"),
    ]:
        with refusal("takes a value of type", WRONG):
            flags().flag(name, value)
    if release == "0.4.0":
        with refusal("0.4.0 has no flag", WRONG):
            flags().flag("tf_xla_persistent_cache_directory", "x")
    if release == "1.2.0":
        with refusal("1.2.0 ignores the flag", WRONG):
            flags().flag("xla_cpu_use_thunk_runtime", "false")


def printed(folder):
    built = flags().oneDnn(False).cudnnAutotune(False).minClusterSize(2).lazyCompilation(False)
    built = built.cudaFolder(java_path(folder)).build()
    return str(built), dict(built.toEnvironment())


def test_flags_print_as_variables(jvms, tmp_path):
    text, variables = jvms.cpu().call(printed, tmp_path / "it's here")
    assert dict(line.split("=", 1) for line in shlex.split(text)) == variables
    assert variables == {
        "TF_CUDNN_USE_AUTOTUNE": "0",
        "TF_ENABLE_ONEDNN_OPTS": "0",
        "TF_XLA_FLAGS": "--tf_xla_enable_lazy_compilation=false --tf_xla_min_cluster_size=2",
        "XLA_FLAGS": f'--xla_gpu_cuda_data_dir="{tmp_path}/it\'s here"',
    }


def test_without_jna_apply_says_so(tmp_path):
    with JavaProcess([jar for jar in classpath() if not jar.name.startswith("jna-")]) as child:
        assert child.call(printed, tmp_path)
        with pytest.raises(ChildError, match="needs JNA"):
            child.call(apply_clustering, tmp_path)


def test_setters_throw_where_they_are_missing_or_late(java, release, models):
    java.call(compiles, models("flat"))
    lacks_setters = release in ("0.4.0", "0.5.0", "1.0.0")
    with pytest.raises(ChildError, match="lacks TF_Set" if lacks_setters else "too late"):
        java.call(switch, "cpuGlobalJit", True)


def constant_folding_is_off():
    c_api = java("org.tensorflow.internal.c_api.global.tensorflow")
    return bool(c_api.TF_GetXlaConstantFoldingDisabled())


def compiles_a_second_shape_at_once(model):
    with stock_bundle(model.folder) as bundle:
        trace(runner(bundle, model.inputs))
        return trace(runner(bundle, {"x": model.inputs["x"][:1]})).usedXla()


def test_setter_beats_environment(models):
    model = models("plain")
    with fresh(TF_XLA_FLAGS="--tf_xla_auto_jit=-1") as child:
        child.call(switch, "cpuGlobalJit", True)
        child.call(switch, "autoJit", "ON")
        assert child.call(compiles, model)
        for lazy in (True, False):
            child.call(switch, "lazyCompilation", lazy)
            assert child.call(compiles_a_second_shape_at_once, model) != lazy
        child.call(switch, "constantFolding", False)
        assert child.call(constant_folding_is_off)
        with pytest.raises(ChildError, match=r"overrules XlaMode\.OFF"):
            child.call(run_model, model.folder, model.inputs, mode="OFF")
        child.call(switch, "minClusterSize", 1000)
        assert not child.call(compiles, model)


def switch_session(model, on):
    with builder("AS_SAVED").build().loadBundle(java_path(model.folder)) as bundle:
        (xla().enable if on else xla().disable)(bundle.session())
        return trace(runner(bundle, model.inputs)).usedXla()


@pytest.mark.parametrize("on", [False, True])
def test_environment_beats_session_and_the_library_says_so(models, on):
    model = models("flat")
    with fresh(TF_XLA_FLAGS=ON if on else OFF) as child:
        assert child.call(compiles, model, -1 if on else 1, not on) == on
        assert child.call(switch_session, model, on) == on
        with pytest.raises(ChildError, match="overrules"):
            child.call(switch_session, model, not on)
        assert child.call(compiles, models("speech")), "a mark beats them all"


@pytest.mark.parametrize("on", [False, True])
def test_on_a_cpu_the_level_alone_overrules_nothing(models, on):
    with fresh(TF_XLA_FLAGS=f"--tf_xla_auto_jit={-1 if on else 2}") as child:
        assert child.call(switch_session, models("flat"), on) == on


def apply_remedies(dump):
    remedies = flags().constantFolding(False).cheapCodeGeneration().silenceAlarms()
    remedies.dumpTo(java_path(dump)).flag("xla_dump_hlo_pass_re", ".*").build().apply()


@pytest.mark.parametrize("release", ["0.4.0", DEFAULT_VERSION])
def test_remedies_for_slow_compilation_reach_xla(release, loadable, tmp_path):
    with fresh(release) as child:
        child.call(apply_remedies, tmp_path / "dump")
        assert child.call(compiles, loadable("speech"))
        assert "Reading SavedModel" not in child.log()
    passes = " ".join(file.name for file in (tmp_path / "dump").iterdir())
    assert "algsimp" in passes
    assert "constant_folding" not in passes


def apply_with_cache(folder):
    settings = flags().oneDnn(False).silenceAlarms().flag("xla_dump_to", "dump")
    settings.diskCache(java_path(folder)).build().apply()


def variables():
    """As the C library has them, which is what TensorFlow reads."""
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_char_p
    return [getenv(name) for name in (b"TF_ENABLE_ONEDNN_OPTS", b"XLA_FLAGS", b"TF_XLA_FLAGS")]


def test_a_newer_release_gets_no_flag_that_could_abort_it(models, tmp_path):
    jars, model = [claiming("1.99.0", tmp_path), *classpath()], models("upscaling")
    with JavaProcess(jars, env={"XLA_FLAGS": "", "TF_XLA_FLAGS": ""}) as child:
        child.call(apply_with_cache, tmp_path / "cache")
        assert child.call(variables) == [b"0", b"", b""]
        run = child.call(run_model, model.folder, model.inputs, mode="COMPILE")
        log = child.log()
    model.check(run.outputs)
    assert "--xla_dump_to=dump is left out" in log
    assert "the disk cache is off" in log
    assert log.count("has not compared XLA's kernels") == 1


def test_apply_that_fails_sets_nothing(tmp_path):
    with fresh(TF_XLA_FLAGS="no-such-file", TF_ENABLE_ONEDNN_OPTS="1") as child:
        with pytest.raises(ChildError, match="TF_XLA_FLAGS neither starts with"):
            child.call(apply_with_cache, tmp_path)
        assert child.call(variables) == [b"1", b"", b"no-such-file"]
