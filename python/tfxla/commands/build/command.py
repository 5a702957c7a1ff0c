"""Builds one signature into a jar: folds it, compiles it, links it, and checks the result."""

import logging
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from tfxla.analysis.blockers import custom_definitions
from tfxla.analysis.defects import naming_defects
from tfxla.commands.build import checking, jar
from tfxla.commands.build.compiler import Compiler
from tfxla.commands.build.interface import MOST_BYTES, Interface, require_types, shape_for
from tfxla.commands.build.linking import Linker
from tfxla.commands.build.report import BuildReport
from tfxla.commands.build.settings import Building
from tfxla.commands.build.shapes import learn_interface
from tfxla.commands.build.source import Source
from tfxla.errors import TfxlaError
from tfxla.graph.reading import read_model
from tfxla.graph.signatures import specs_of
from tfxla.jvm import program as in_child
from tfxla.jvm.classpath import program_jar, release_in
from tfxla.jvm.process import JavaProcess
from tfxla.model import files
from tfxla.model.copying import write_preview
from tfxla.model.folder import Change, ModelFolder, StrPath, opened
from tfxla.model.graph_file import serialise
from tfxla.model.schema import SavedModel
from tfxla.model.scratch import temporary_folder
from tfxla.passes.program import Program, program_of
from tfxla.passes.program.policy import refuse
from tfxla.passes.speed.reading import NotFlat
from tfxla.passes.strip import strip
from tfxla.running.folding import copy_of, fold, graph_in
from tfxla.running.one_signature import choose_signature, samples_for
from tfxla.runtimes.tables import Tables
from tfxla.samples.intake import Intake

_MOST_SECONDS = 600
_LEAST_SPEED_UP = 1.25  # which tuning would gain too
_log = logging.getLogger(__name__)


def build(model: StrPath, settings: Building | None = None, *, output: StrPath) -> BuildReport:
    """Compiles a signature ahead of time into a jar for `XlaProgram`. Raises TfxlaError."""
    settings = settings or Building()
    if sys.platform != "linux" or not any(it.is_native for it in settings.chosen_cpus):
        raise TfxlaError(
            "A build runs its program to check it, which needs Linux and code for this machine.",
            "Build on Linux, and let one --cpu name that machine's CPU.",
        )
    jar.check_output(Path(output))
    with opened(model, exclusive=False) as folder, naming_defects(folder), ExitStack() as stack:
        return _Build(folder, settings, stack).run(Path(output))


class _Build:
    def __init__(self, folder: ModelFolder, settings: Building, stack: ExitStack) -> None:
        self._folder, self._settings, self._stack = folder, settings, stack
        self._linkers = list(map(Linker, settings.chosen_cpus))
        self._scratch = stack.enter_context(temporary_folder())
        self._compiler = stack.enter_context(Compiler())
        self._warnings = list(folder.notes)

    def run(self, output: Path) -> BuildReport:
        folder, settings = self._folder, self._settings
        saved = read_model(folder)
        intake = choose_signature(saved, folder.path, settings.signature)
        outputs = specs_of(intake.graph.meta.signature_def[intake.signature].outputs)
        require_types([*intake.specs, *outputs])
        given = samples_for(intake, settings.inputs, folder.path)
        samples = [it.inputs for it in given.samples.get(intake, ())]
        self._warnings += given.warnings
        self._compiler.start()
        stripped, stripped_folder = self._stripped(saved, intake)
        program = self._program(stripped, intake)
        source = self._stack.enter_context(
            Source(folder.path, stripped_folder, intake, settings.runtime)
        )
        interface, samples, notes = learn_interface(intake, outputs, samples, source)
        interface = replace(interface, failures=program.failures)
        self._warnings += notes

        draft = self._stack.enter_context(temporary_folder(output.parent)) / output.name
        weight_bytes = self._write(draft, program, interface)
        _progress("checking the answers")
        java = self._stack.enter_context(JavaProcess([program_jar()], timeout=_MOST_SECONDS))
        cpus = [it.cpu.name for it in self._linkers]
        checked = [it for it in cpus if java.call(in_child.runs_here, draft, it)]
        if not checked:
            raise TfxlaError(
                f"This machine cannot run code for {' or '.join(cpus)}, so it cannot check it.",
                "Build on such a machine, or add a --cpu that this one has.",
            )
        calls = checking.calls_for(interface, intake, samples)
        self._warnings += checking.check(draft, checked, calls, source, java)
        self._warnings += (
            f"This machine cannot run the code for {it}, so that was not checked."
            for it in cpus
            if it not in checked
        )
        one = checking.sample_of(interface, intake, samples, 1)
        call, source_call = java.call(in_child.time_call, draft, one), source.seconds(one)
        if source_call < _LEAST_SPEED_UP * call:
            self._warnings.append(
                "The model is so dense that a program gains little, since it uses one core for a "
                "call. tfxla tune serves it better."
            )
        files.copy_access(folder.graph, draft, *folder.path.glob("variables/*"))
        files.move(draft, output)
        return BuildReport(
            model=str(folder.path),
            output=str(output),
            signature=intake.signature,
            inputs=tuple(interface.inputs),
            outputs=tuple(interface.outputs),
            cpus=tuple(cpus),
            checked_cpus=tuple(checked),
            checked_calls=len(calls),
            jar_bytes=output.stat().st_size,
            weight_bytes=weight_bytes,
            call=call,
            source_call=source_call,
            warnings=tuple(dict.fromkeys(self._warnings)),
        )

    def _stripped(self, saved: SavedModel, intake: Intake) -> tuple[SavedModel, Path]:
        stripped, folder = copy_of(saved), self._folder
        outcome = strip(graph_in(stripped, intake.graph.tags), lowering=True, adds_assets=False)
        self._warnings += outcome.warnings
        if not outcome.edits:
            return stripped, folder.path
        scratch = self._stack.enter_context(temporary_folder())
        return stripped, write_preview(
            folder, scratch, Change(serialise(stripped, folder), {}, b"")
        ).path

    def _program(self, stripped: SavedModel, intake: Intake) -> Program:
        _progress("reading the weights")
        runtime, graph = self._settings.runtime, intake.graph
        tables = Tables(release_in(runtime.jars()), custom_definitions([graph]))
        try:
            flow = fold(self._folder, stripped, graph.tags, intake.signature, runtime, tables)
        except NotFlat as error:
            refuse([str(error)])
        return program_of(flow, graph.meta.signature_def[intake.signature], tables)

    def _write(self, draft: Path, program: Program, interface: Interface) -> int:
        """Returns the size of the weights."""
        _progress("compiling")
        _require_within_limit("weights", sum(it.nbytes + 64 for it in program.weights))
        weights, offsets = jar.packed(program.weights)
        with ThreadPoolExecutor() as pool:
            linking = {}
            for linker in self._linkers:
                stem = self._scratch / linker.cpu.name
                codes = {}
                for rows in interface.batches:
                    shapes = [shape_for(it, rows) for it in interface.inputs]
                    code = self._compiler.compile(
                        program, shapes, linker.cpu, Path(f"{stem}_{rows}")
                    )
                    if list(code.shapes[:-1]) != [shape_for(it, rows) for it in interface.outputs]:
                        refuse(["XLA gives its outputs other shapes than TensorFlow does"])
                    codes[rows] = code
                linking[linker.cpu.name] = pool.submit(
                    linker.library, codes, interface, offsets, stem
                )
            hosts = {it.cpu.machine: it.host() for it in self._linkers}
            libraries = {cpu: it.result() for cpu, it in linking.items()}
        _require_within_limit("buffers", max(it.workspace_bytes for it in libraries.values()))
        jar.write_jar(draft, interface, weights, libraries, hosts)
        return len(weights)


def _require_within_limit(what: str, size: int) -> None:
    if size > MOST_BYTES:
        refuse([f"its {what} take {size / 1e9:.1f} GB, and a program's may take 2"])


def _progress(step: str) -> None:
    _log.info("Building: %s", step, extra={"is_progress": True})
