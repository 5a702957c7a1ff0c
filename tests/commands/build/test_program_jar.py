"""A built jar in the hands of a Java service, with no TensorFlow on its class path."""

import json
import platform
import re
import shutil
import zipfile
from pathlib import Path

import jpype
import numpy as np
import pytest

from support.commands import joined, output, report, run
from support.jvms import javac
from testbed.driving import run_model
from testbed.jdks import arm_root, old_java
from testbed.models import exported
from testbed.spark import SCALA, Spark
from tfxla.jvm import program
from tfxla.jvm.classpath import program_jar
from tfxla.jvm.driver import java
from tfxla.jvm.jdk import require_java

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it builds for AVX2")

HERE = Path(__file__).parent
QUOTIENTS = "[12, 6, 4, 3]"


@pytest.fixture(scope="module")
def jars(tmp_path_factory, builder):
    """Two versions of one program, which divide and embed. The second is built as a user would."""
    folder, source = tmp_path_factory.mktemp("jars"), exported("odd_programs").folder
    np.savez(folder / "x.npz", x=np.int32([[1, 2, 3, 4]]))
    first, second = folder / "quotient.jar", folder / "next" / "quotient.jar"
    builder.build(source, first, signature="quotient", inputs=[folder / "x.npz"], cpus=["avx2"])
    second.parent.mkdir()
    built = report("tfxla", "build", source, "-o", second)
    assert built["cpus"] == ["avx512", "avx2"]
    assert (built["jar_bytes"], built["call"] > 0) == (second.stat().st_size, True)
    return first, second


@pytest.fixture(scope="module")
def user(tmp_path_factory, builder):
    classes = tmp_path_factory.mktemp("classes")
    runtime = run("tfxla", "classpath", "--program").stdout.strip()
    options = "--release", "11", "-Xlint:all", "-Werror", "-cp", runtime, "-d", classes
    builder.java.call(javac, *options, HERE / "ProgramUser.java")

    def use(*arguments, options=(), path=(runtime,), launcher=None):
        command = [*(launcher or [require_java()]), *options, "-cp", joined([classes, *path])]
        return output(*command, "ProgramUser", *arguments).splitlines()

    return use


@pytest.fixture(scope="module")
def embedded(jvms):
    x = {"x": np.int32([[1, 2, 3, 4]])}
    return jvms.cpu().call(run_model, exported("odd_programs").folder, x).outputs["y"][0]


def floats_in(line):
    return np.float32(json.loads(line.partition(" ")[2]))


def test_two_versions_live_in_one_jvm_and_leave_no_file(jars, user, embedded, tmp_path):
    first, second, again = user(*jars, jars[0], options=[f"-Djava.io.tmpdir={tmp_path}"])
    assert first == again == f"avx2 {QUOTIENTS}"
    np.testing.assert_array_equal(floats_in(second), embedded)
    has_avx512 = "avx512vl" in Path("/proc/cpuinfo").read_text()
    assert second.startswith("avx512" if has_avx512 else "avx2")
    assert list(tmp_path.iterdir()) == []


def test_it_loads_by_name_from_a_fat_jar(jars, user, tmp_path):
    with zipfile.ZipFile(fat := tmp_path / "fat.jar", "w", zipfile.ZIP_DEFLATED) as merged:
        for part in map(zipfile.ZipFile, (jars[0], program_jar())):
            for name in part.namelist():
                merged.writestr(name, part.read(name))
    missing, found = user("other", "quotient", path=[fat])
    assert missing.startswith("BAD_PROGRAM The class path has no program other")
    assert found == f"avx2 {QUOTIENTS}"


def test_threads_get_their_own_answers_while_it_is_closed(jars, user):
    (said,) = user("close", jars[1], options=["-Xcheck:jni"])
    assert int(re.fullmatch(r"(\d+) right answers, 1 library still loaded", said)[1]) >= 12_000


def edited(jar, file, name, change):
    with zipfile.ZipFile(jar) as source, zipfile.ZipFile(file, "w") as copy:
        for entry in source.namelist():
            contents = change(source.read(entry)) if entry.endswith(name) else source.read(entry)
            if contents is not None:
                copy.writestr(entry, contents)
    return file


def test_a_damaged_newer_or_foreign_jar_is_refused_before_it_runs(jars, user, tmp_path):
    def replacing(old, new):
        return "program.properties", lambda it: it.replace(old, new)

    cases = {
        "BAD_PROGRAM .*avx2.so does not match": ("avx2.so", lambda it: it[:-9] + b"x" * 9),
        "BAD_PROGRAM .*weights does not match": ("weights", lambda it: it[:-1]),
        "BAD_PROGRAM .*weights is missing": ("weights", lambda _: None),
        "BAD_PROGRAM .*holds 0 programs": ("program.properties", lambda _: None),
        "BAD_PROGRAM .*lacks workspace": replacing(b"workspace=", b"other="),
        "BAD_PROGRAM .*format 2.*Upgrade": replacing(b"format=1", b"format=2"),
        "UNSUPPORTED_MACHINE .*Linux on arm64": replacing(b"cpus=avx512,avx2", b"cpus=arm64"),
    }
    files = [edited(jars[1], tmp_path / f"{n}.jar", *it) for n, it in enumerate(cases.values())]
    lines = user(*files, tmp_path / "absent.jar", options=["-Dtfxla.program.cpu=avx2"])
    for pattern, line in zip([*cases, "BAD_PROGRAM .*absent"], lines, strict=True):
        assert re.match(pattern, line)


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("-Dos.name=Mac OS X", "code for Linux on avx2, and none for this CPU (Mac OS X"),
        ("-Dtfxla.program.tmpdir=/no/such/folder", "Set -Dtfxla.program.tmpdir"),
    ],
)
def test_a_machine_that_cannot_run_it_says_so(jars, user, option, said):
    (line,) = user(jars[0], options=[option])
    assert line.startswith("UNSUPPORTED_MACHINE")
    assert said in line


def misuse(jar):
    ints, said = jpype.JArray(jpype.JInt), []
    four, of = ints([1, 2, 3, 4]), java("java.util.Map").of
    with program.load(jar) as it:
        for attempt in (
            lambda: it.call(of()),
            lambda: it.call(of("x", jpype.JArray(jpype.JLong)([1, 2, 3, 4]))),
            lambda: it.call(of("x", ints([1, 2, 3, 4, 5]))),
            lambda: it.call(of("x", four, "z\x1b", four)),
            lambda: it.call(of("x", four)).floats("y"),
            lambda: it.call(of("x", four)).ints("z"),
            lambda: it.call(of("x", ints([0, 0, 0, 0]))),
            lambda: said.append([*map(int, it.call(of("x", four)).ints("y"))]),
            lambda: it.close() or it.call(of("x", four)),
        ):
            try:
                attempt()
            except java("dev.tfxla.program.ProgramException") as error:
                said.append(f"{error.kind()} {error.getMessage()}")
    return said


def test_each_misuse_names_its_cause_and_leaves_it_usable(jars, builder):
    expected = [
        r"BAD_INPUT The input x: int32\[\?, 4\] is missing",
        r"BAD_INPUT .*of the type long\[\]. Give a flat int\[\]",
        "BAD_INPUT .*has 5 values. Give 4 for each row",
        r"BAD_INPUT .*takes only .*z\?",
        r"BAD_INPUT .*with ints\(\)",
        "BAD_INPUT There is no output z",
        "REJECTED .*divided by zero",
        re.escape(QUOTIENTS),
        "CLOSED",
    ]
    for pattern, said in zip(expected, builder.java.call(misuse, jars[0]), strict=True):
        assert re.match(pattern, str(said))


@pytest.mark.long
@pytest.mark.parametrize("version", [11, 21])
def test_other_jdks_run_it(jars, user, version):
    if not (launcher := old_java(version)):
        pytest.skip(f"set JDK{version}_HOME, or install micromamba")
    assert user(jars[0], launcher=[launcher]) == [f"avx2 {QUOTIENTS}"]


@pytest.mark.long
def test_a_cpu_without_avx512_takes_avx2_and_one_without_that_is_refused(jars, user):
    if not shutil.which("qemu-x86_64"):
        pytest.skip("needs qemu-user")

    def on(cpu):
        return user(jars[1], launcher=["qemu-x86_64", "-cpu", cpu, require_java(), "-Xint"])[0]

    assert on("Haswell").startswith("avx2 [")
    assert on("SandyBridge").startswith("UNSUPPORTED_MACHINE")


@pytest.mark.long
def test_the_code_for_arm_answers_under_qemu(builder, user, embedded, tmp_path):
    if not all(map(shutil.which, ("qemu-aarch64", "aarch64-linux-gnu-g++", "apt-get"))):
        pytest.skip("needs Debian's qemu-user and g++-aarch64-linux-gnu")
    jar, root = tmp_path / "both.jar", arm_root()
    built = builder.build(exported("odd_programs").folder, jar, cpus=["avx2", "arm64"])
    assert "arm64, so that was not checked" in built.warnings[0]
    launcher = ["qemu-aarch64", "-L", root, *root.glob("usr/lib/jvm/java-17-*/bin/java"), "-Xint"]
    (line,) = user(jar, launcher=launcher)
    assert line.startswith("arm64")
    np.testing.assert_array_equal(floats_in(line), embedded)


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.parametrize("version", SCALA)
def test_sparks_executors_load_it(jars, tmp_path, version):
    spark, libraries = Spark(version, tmp_path), [program_jar(), jars[0]]
    job = spark.build([HERE / "ProgramJob.java"], libraries)
    shown = spark.submit("local-cluster[2,1,1024]", libraries, {}, "--class", "ProgramJob", job)
    assert QUOTIENTS in shown
