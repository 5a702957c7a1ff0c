"""Known ways in which a model loads and then fails. Each function finds one."""

from collections.abc import Callable, Iterator, Sequence

from tfxla.analysis import jax_modules
from tfxla.analysis.compatibility import loaded_sites
from tfxla.analysis.finding import ERROR, WARNING, Evidence, Finding, found
from tfxla.analysis.kernels import compiled_calls
from tfxla.analysis.value_sizes import value_sizes
from tfxla.graph import attrs
from tfxla.graph.index import BRANCH_OPS, Graph, Site, data_inputs, node_name
from tfxla.graph.reach import Reach
from tfxla.runtimes.facts import custom_ops
from tfxla.runtimes.tables import Tables

PYTHON_OPS = ("PyFunc", "PyFuncStateless", "EagerPyFunc")
_FILLS_A_TABLE = ("InitializeTable", "LookupTableImport")
_VARIABLE_ACCESS = ("ReadVariableOp", "Assign", "ResourceGather", "ResourceScatter")


def find_traps(graph: Graph, reaches: Sequence[Reach], tables: Tables) -> list[Finding]:
    return [
        *_jax_version(reaches, tables),
        *_jax_platform(reaches),
        *_cudnn_rnn(reaches),
        *int32_variables(reaches),
        *_pinned_to_gpu(graph),
        *_unrestored_variables(graph),
        *_uninitialised_tables(graph),
        *_python_functions(reaches),
        *_custom_ops(graph, tables),
        *value_sizes(reaches),
    ]


def _where(reaches: Sequence[Reach], reason: Callable[[Site], str | None]) -> list[Evidence]:
    return [
        Evidence.at(site, text, reach)
        for reach in reaches
        for site in reach.sites
        if (text := reason(site))
    ]


def _jax_version(reaches: Sequence[Reach], tables: Tables) -> list[Finding]:
    return found(
        "jax_version",
        ERROR,
        f"A jax2tf module is too new for TensorFlow Java {tables.release.version}.",
        f"Strip it with tfxla-rewrite --target {tables.release.version}. To keep XLA, add --add.",
        _where(reaches, lambda site: jax_modules.why_too_new(site.node, tables)),
    )


def _jax_platform(reaches: Sequence[Reach]) -> Iterator[Finding]:
    for usable, severity, message in [
        (set(), ERROR, "runs on neither a CPU nor an NVIDIA GPU"),
        ({"CPU"}, WARNING, "fails on a machine with a GPU, where TensorFlow places it there"),
        ({"CUDA"}, WARNING, "fails on a machine without an NVIDIA GPU"),
    ]:

        def reason(site: Site, usable: set[str] = usable) -> str | None:
            built = jax_modules.platforms(site.node)
            matches = built and {"CPU", "CUDA"}.intersection(built) == usable
            return f"was built for {', '.join(built)}" if matches else None

        yield from found(
            "jax_platform",
            severity,
            f"A jax2tf module {message}.",
            "Strip it with tfxla-rewrite. To keep XLA, give that --add and --target.",
            _where(reaches, reason),
        )


def _cudnn_rnn(reaches: Sequence[Reach]) -> list[Finding]:
    return found(
        "cudnn_rnn",
        WARNING,
        "A recurrent layer runs on cuDNN only, so it fails on a CPU and under XLA.",
        "Export it with no GPU visible (CUDA_VISIBLE_DEVICES=), or with use_cudnn=False.",
        _where(reaches, lambda s: "needs cuDNN" if s.node.op.startswith("CudnnRNN") else None),
    )


def int32_variables(reaches: Sequence[Reach]) -> list[Finding]:
    return found(
        "int32_variable",
        WARNING,
        "Compiled code uses an int32 variable, which fails on a GPU: TensorFlow keeps such "
        "variables on the CPU.",
        "Make the variable int64 and export again, or strip XLA with tfxla-rewrite.",
        [
            Evidence.at(site, f"uses the int32 variable {_variable_of(site, reach)}", reach)
            for reach in reaches
            for site in Reach(reach.origin, compiled_calls(reach)).sites
            if site.node.op.startswith(_VARIABLE_ACCESS)
            and attrs.dtype(site.node, "dtype").name == "int32"
        ],
    )


def _variable_of(site: Site, reach: Reach) -> str:
    """Follows the handle up through the calls, to the name that the author gave."""
    name = node_name(site.node.input[0])
    while True:
        node, position = site.body.nodes.get(name), site.body.argument_position(name)
        if node is not None:
            return attrs.text(node, "shared_name") or name
        call = reach.caller_of(site.body)
        if call is None or position is None:
            return name
        site, name = call, node_name(call.node.input[position + (call.node.op in BRANCH_OPS)])


def _pinned_to_gpu(graph: Graph) -> list[Finding]:
    return found(
        "pinned_to_gpu",
        WARNING,
        "Nodes are pinned to a GPU, so the model fails where that GPU is missing, unless soft "
        "placement is on.",
        "Load it through XlaOptions, or set allow_soft_placement in the ConfigProto.",
        [
            Evidence.at(site, f"is pinned to {site.node.device}")
            for site in loaded_sites(graph)
            if "GPU:" in site.node.device.upper()
        ],
    )


def _unrestored_variables(graph: Graph) -> list[Finding]:
    if not graph.meta.HasField("object_graph_def"):  # TF1 has more ways to fill a variable
        return []
    names = {site.node.name for site in graph.loading_sites()}
    return found(
        "unrestored_variables",
        ERROR,
        'Signatures use variables that loading leaves empty, so calls fail with "Could not find '
        'variable". This happens when tf.saved_model.save writes a Keras 3 model.',
        "Export it again with model.export(folder), or with keras.export.ExportArchive.",
        [
            Evidence.at(site, "is not restored from the checkpoint")
            for name in graph.signature_names()
            for site in graph.signature_sites(name)
            if site.node.op == "VarHandleOp" and site.node.name not in names
        ],
    )


def _uninitialised_tables(graph: Graph) -> list[Finding]:
    used = [site for name in graph.signature_names() for site in graph.signature_sites(name)]
    running = [*used, *graph.loading_sites()] if used else graph.main.sites()

    def identity(name: str) -> str:
        node = graph.main.nodes.get(name)
        return (node and attrs.text(node, "shared_name")) or name

    filled = {
        identity(given.node.name)
        for site in running
        if any(it.node.op.startswith(_FILLS_A_TABLE) for it in Reach("", [site]).sites)
        for given in graph.main.needed_for(data_inputs(site.node))
    }
    return found(
        "uninitialised_table",
        ERROR,
        'Nothing fills a lookup table as the model loads, so calls fail with "Table not '
        'initialized". Freezing a graph drops that step.',
        "Export it again with main_op=tf.compat.v1.tables_initializer(). In TensorFlow 2, make the "
        "table an attribute of the object that you save.",
        [
            Evidence.at(site, "is never initialised")
            for site in used or running
            if site.node.op in ("HashTable", "HashTableV2")
            and identity(site.node.name) not in filled
        ],
    )


def _python_functions(reaches: Sequence[Reach]) -> list[Finding]:
    return found(
        "python_function",
        ERROR,
        "The model calls Python code, which is not saved with it. No rewrite can help.",
        "Replace tf.py_function and tf.numpy_function with TensorFlow ops and export again, or do "
        "that step outside the model.",
        _where(reaches, lambda site: "calls Python" if site.node.op in PYTHON_OPS else None),
    )


def _custom_ops(graph: Graph, tables: Tables) -> list[Finding]:
    known = [
        (s, *custom_ops()[s.node.op]) for s in loaded_sites(graph) if s.node.op in custom_ops()
    ]
    packages = sorted({f"{package}=={tables.release.tensorflow}.*" for _, package, _ in known})
    libraries = sorted({library for _, _, library in known})
    return found(
        "custom_op",
        WARNING,
        "The model has ops that TensorFlow itself lacks, so it loads only with their libraries.",
        f"For TensorFlow Java {tables.release.version}, get {' and '.join(packages)} from PyPI. "
        f"Give these files to --op-library or XlaOptions.Builder.opLibrary: {', '.join(libraries)}",
        [Evidence.at(site, f"comes from {package}") for site, package, _ in known],
    )


def unnamed_parts(graph: Graph) -> Iterator[Finding]:
    """For a SavedModel. A bare graph never has signatures or tags."""

    def lacking(what: str, is_there: object) -> list[Evidence]:
        evidence = Evidence("MetaGraphDef", graph.main.place, (), f"has no {what}")
        return [] if is_there else [evidence]

    yield from found(
        "no_signatures",
        WARNING,
        "The model has no signatures, so XlaModel has nothing to call.",
        "Export it again with tf.saved_model.save(model, folder, signatures=function). Or load it "
        "with XlaOptions.loadBundle, and feed and fetch tensors by name.",
        lacking("signatures", graph.signature_names()),
    )
    yield from found(
        "no_tags",
        WARNING,
        'The graph has no tags, so a loader that asks for "serve" does not find it.',
        "Load it through tfxla, which takes a model's only graph. Or export it with the tag serve.",
        lacking("tags", graph.tags),
    )
