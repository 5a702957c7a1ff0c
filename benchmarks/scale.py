"""Time and memory of whole commands, on graphs of up to ten times Wav2Vec2's."""

import tempfile
from pathlib import Path

from benchmarks.commands import measure_command
from benchmarks.table import print_head, print_row
from testbed.models import exported
from tfxla.graph.index import Graph
from tfxla.graph.reading import read_model
from tfxla.model.folder import locate
from tfxla.model.schema import SavedModel

_SIZES = (1, 2, 5, 10)
_COMMANDS = (
    ("tfxla-rewrite",),
    ("tfxla-rewrite", "--target", "0.4.0"),
    ("tfxla-rewrite", "--add"),
    ("tfxla", "inspect"),
)


def run() -> None:
    source = exported("wav2vec2").folder
    print_head("Size", "Nodes", *(f"`{' '.join(command)}`" for command in _COMMANDS))
    for size in _SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            folder, saved = Path(scratch), _multiplied(source, size)
            (folder / "saved_model.pb").write_bytes(saved.SerializeToString())
            (folder / "variables").symlink_to(source / "variables")
            nodes = sum(len(body.nodes) for body in Graph(saved.meta_graphs[0]).bodies())
            costs = (str(measure_command(folder, *command, runs=3)) for command in _COMMANDS)
            print_row(f"{size}x", f"{nodes:,}", *costs)


def _multiplied(source: Path, times: int) -> SavedModel:
    """Copies of the whole graph side by side, all of which the one signature calls."""
    saved = read_model(locate(source))
    graph = Graph(saved.meta_graphs[0])
    meta, signature = graph.meta, graph.meta.signature_def["serving_default"]
    restore = graph.main.nodes[meta.saver_def.restore_op_name]
    for prefix in (f"copy{number}_" for number in range(1, times)):
        copy = Graph(read_model(locate(source)).meta_graphs[0])
        for site in (site for body in copy.bodies() for site in body.sites()):
            for reference in site.function_references():
                reference.name = prefix + reference.name
        for function in copy.meta.graph_def.library.function:
            function.signature.name = prefix + function.signature.name
        for node in copy.meta.graph_def.node:
            node.name = prefix + node.name
            node.input[:] = [f"^{prefix}{i[1:]}" if i[0] == "^" else prefix + i for i in node.input]
        meta.graph_def.MergeFrom(copy.meta.graph_def)
        restore.input.append(f"^{prefix}{restore.name}")
        own = copy.meta.signature_def["serving_default"]
        for merged, infos in [(signature.inputs, own.inputs), (signature.outputs, own.outputs)]:
            for name, info in infos.items():
                info.name = prefix + info.name
                merged[prefix + name].CopyFrom(info)
    return saved
