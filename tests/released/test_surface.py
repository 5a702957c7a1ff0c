"""Programs that were written against a release still work, and the checks of that can fail."""

import json
import pkgutil
import shutil
import zipfile

import pytest

from support.children import reuse_children
from support.commands import joined, output
from support.jvms import skipping_where_unavailable
from support.tuning import rig
from testbed.models import exported
from testbed.released.checkout import COMMITS, TODAY, Checkout, released
from testbed.released.commands import (
    broken_doctor_flags,
    broken_fields,
    broken_flags,
    unprinted_fields,
)
from testbed.released.java_classes import MODULES, broken_classes
from testbed.released.promises import unexplained
from testbed.released.python_names import broken_names
from tfxla import TfxlaError
from tfxla.commands.tune.variants import FOLDED
from tfxla.jvm.classpath import classpath
from tfxla.jvm.jdk import require_java

pytestmark = pytest.mark.slow

CHANGELOG = (TODAY.root / "CHANGELOG.md").read_text()
# These are printed from their types, so the release's command need not be run to know its fields.
TYPED = ("RewriteReport", "InspectReport", "VerifyReport", "ExplainReport", "TuneReport")


@pytest.mark.parametrize("module", MODULES)
def test_java_classes(old, module):
    broken = broken_classes(module, old.jar(module), TODAY.jar(module))
    assert unexplained(broken, old, CHANGELOG) == []


def test_java_doctors_flags(old):
    assert broken_doctor_flags(old.jar("tf1"), TODAY.jar("tf1")) == []


@pytest.mark.parametrize("broken", [broken_names, broken_flags, broken_fields])
def test_python_package(old, broken):
    assert unexplained(broken(old, TODAY), old, CHANGELOG) == []


@pytest.mark.parametrize(
    ("report", "command", "status"),
    [
        ("RewriteReport", "tfxla-rewrite {speech} --dry-run", 0),
        ("RewriteReport", "tfxla-rewrite {speech} --undo --dry-run", 0),
        ("InspectReport", "tfxla inspect {speech}", 0),
        ("VerifyReport", "tfxla verify {plain} {plain}", 0),
        ("ExplainReport", "tfxla explain {plain}", 0),
        ("TuneReport", "tfxla tune {plain}", 0),
        ("DoctorReport", "tfxla doctor", 0),
        ("classpath", "tfxla classpath", 0),
        ("failure", "tfxla inspect {plain}/missing", 1),
        ("failure", "tfxla-rewrite {plain}/missing", 1),
    ],
)
def test_fields_are_printed(old, jvms, monkeypatch, capsys, report, command, status):
    reuse_children(monkeypatch, jvms)
    rig(monkeypatch, FOLDED)
    folders = {name: exported(name).folder for name in ("speech", "plain")}
    words = [word.format(**folders) for word in command.split()]
    main = pkgutil.resolve_name(TODAY.programs()[words[0]])
    assert main([*words[1:], "--json"]) == status
    now = json.loads(capsys.readouterr().out)
    before = {} if report in TYPED else json.loads(old.run(*words, "--json", status=status))
    assert isinstance(now, dict)
    assert unprinted_fields(old, report, before, now) == []


@pytest.fixture
def first():
    """Its text never changes, so faults can be planted in copies of it."""
    with skipping_where_unavailable():
        return released(COMMITS[0])


def replaced(text, before, after):
    assert before in text
    return text.replace(before, after)


def test_faults_in_java_are_found(first, tmp_path):
    sources = []
    for name, before, after in [
        ("XlaStats", "public long oversizeCalls", "long oversizeCalls"),
        ("XlaModel", "public void close()", "public void close() throws java.io.IOException"),
        ("XlaDoctor", '"--require-gpu"', '"--need-gpu"'),
    ]:
        text = (first.root / f"java/src/main/java/dev/tfxla/{name}.java").read_text()
        sources.append(source := tmp_path / f"{name}.java")
        source.write_text(replaced(text, before, after))
    old, new, classes = first.jar("tf1"), tmp_path / "new.jar", tmp_path / "classes"
    zipfile.ZipFile(old).extractall(classes)
    (classes / "dev/tfxla/internal/ModuleAccess.class").unlink()  # not public
    javac = [require_java().with_name("javac"), "-proc:none", "-d", classes]
    output(*javac, "--release", "11", "-cp", joined([old, *classpath()[1:]]), *sources)
    code = (newer := classes / "dev/tfxla/XlaMode.class").read_bytes()
    newer.write_bytes(code[:7] + bytes([code[7] + 1]) + code[8:])  # its major version
    shutil.move(shutil.make_archive(tmp_path / "new", "zip", classes), new)
    assert broken_classes("tf1", old, new) == [
        "dev.tfxla.XlaMode: needs a newer JDK",
        "dev.tfxla.XlaModel.close: METHOD_NOW_THROWS_CHECKED_EXCEPTION",
        "dev.tfxla.XlaStats.oversizeCalls: METHOD_LESS_ACCESSIBLE",
    ]
    assert broken_doctor_flags(old, new) == ["--require-gpu"]


def test_a_missing_spark_class_is_found(first, tmp_path):
    with (
        zipfile.ZipFile(first.jar("spark")) as old,
        zipfile.ZipFile(tmp_path / "a.jar", "w") as new,
    ):
        for name in old.namelist():
            if not name.endswith("XlaTransformer$Builder.class"):
                new.writestr(name, old.read(name))
    found = broken_classes("spark", old.filename, new.filename)
    assert "dev.tfxla.spark.XlaTransformer$Builder: CLASS_REMOVED" in found


def test_faults_in_python_are_found(first, tmp_path):
    shutil.copy(first.root / "pyproject.toml", tmp_path)
    package = shutil.copytree(first.root / "python", tmp_path / "python") / "tfxla"
    for name, before, after in [
        ("__init__", '    "doctor",\n', ""),
        ("rewriting", "    lower: bool = True,\n", ""),
        ("measure/settings", "    seed: int = 0\n    timeout", "    timeout"),
        ("model/files", "def digest(path", "def digest(*_, path"),  # not public
        ("cli/tune", '"--html"', '"--page"'),
        ("cli/tune", '"--signature", ', '"--signature", required=True, '),
        ("cli/verify", 'action="append", ', ""),
        ("cli/inspect", "(ERROR, WARNING, *KINDS)", "(ERROR, *KINDS)"),
        ("cli/classpath", '"gpu": args.gpu, ', ""),
        ("measure/explaining/reports", "    recompiles: bool\n", ""),
        ("measure/reports", "    passed: bool", "    passed: bool | None"),
    ]:
        file = package / f"{name}.py"
        file.write_text(replaced(file.read_text(), before, after))
    new = Checkout(tmp_path)

    assert {
        line.partition(":")[0].rpartition("tfxla.")[2] for line in broken_names(first, new)
    } == {
        "doctor",
        "rewriting.rewrite",
        "measure.settings.Verification.seed",
        "measure.settings.Verification.__init__",
    }
    assert broken_flags(first, new) == [
        "tfxla inspect --fail-on accepts warning",
        "tfxla tune --html takes 1 values",
        "tfxla tune needs only 1 arguments and []",
        "tfxla verify --signature may be repeated",
    ]
    assert broken_fields(first, new) == [
        "ExplainReport.probes[].recompiles is gone",
        "RewriteReport.verification.passed can now be null",
        "VerifyReport.passed can now be null",
    ]
    before, now = (json.loads(each.run("tfxla", "classpath", "--json")) for each in (first, new))
    assert unprinted_fields(first, "classpath", before, now) == ["classpath.gpu is not printed"]
    now = {"cases": [{"outputs": [{}]}]}
    assert "VerifyReport.cases[].outputs[].error is not printed" in unprinted_fields(
        first, "VerifyReport", {}, now
    )


def test_a_break_counts_if_the_manual_shows_its_name_and_the_changelog_does_not(first):
    shown = [
        "dev.tfxla.XlaStats.oversizeCalls: METHOD_REMOVED",
        "tfxla tune --html takes 1 values",
        "ExplainReport.probes[].recompiles is gone",
    ]
    breaks = [*shown, "tfxla.neverShown: left __all__"]
    assert unexplained(breaks, first, "`oversizeCalls` is faster.") == shown
    changelog = "`XlaStats.oversizeCalls` is removed, and `--html` has changed."
    assert unexplained(breaks, first, changelog) == shown[2:]


def test_a_commit_that_is_missing_is_named():
    with pytest.raises(TfxlaError, match=r"(?s)commit 0{40} cannot be read.*git fetch --unshallow"):
        released("0" * 40)
