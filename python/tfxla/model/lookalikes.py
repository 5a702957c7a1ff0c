"""Says what a path holds when it is not a SavedModel, and how to get one from it."""

import re
from itertools import islice
from pathlib import Path

from tfxla.errors import TfxlaError

HEAD_SIZE = 4096
_MOST_ENTRIES = 200

_GIVE_FOLDER = "Give the folder that tf.saved_model.save or model.export wrote."
_EXPORT_KERAS = (
    "Export it in Python: keras.models.load_model(path).export(folder). A file of weights alone "
    "needs the model's code too."
)
_HUGGING_FACE = re.compile(r"(tf_model|model|pytorch_model)\b.*\.(h5|safetensors|bin)$")
_FROM_SOURCE = "Export a SavedModel from the model that it was converted from."
_ARCHIVE = re.compile(
    rb"PK\x03\x04|\x1f\x8b|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd|.{257}ustar(\x00|  \x00)", re.DOTALL
)
# A GraphDef opens with a node that has a name and an op. A SavedModel opens with its version.
_GRAPH_DEF = re.compile(rb"\n[\x80-\xff]{0,4}[\x00-\x7f]\n.{1,2}[\w./-]+\x12.[A-Z_]", re.DOTALL)
_TEXT_GRAPH_DEF = re.compile(rb"(\xef\xbb\xbf)?(\s|#.*\n)*node\s*:?\s*\{")


def is_graph_def(head: bytes) -> bool:
    return bool(_GRAPH_DEF.match(head)) or is_text_graph_def(head)


def is_text_graph_def(head: bytes) -> bool:
    return bool(_TEXT_GRAPH_DEF.match(head))


def explain_pointer(path: Path) -> TfxlaError | None:
    if not head_of(path).startswith(b"version https://git-lfs"):
        return None
    return TfxlaError(
        f"{path} is a Git LFS pointer, not the file itself.",
        "Fetch the real files: git lfs install && git lfs pull.",
    )


def explain_file(path: Path) -> TfxlaError | None:
    """The error for a file that is recognisably something else."""
    if pointer := explain_pointer(path):
        return pointer
    head, suffix = head_of(path), path.suffix.lower()
    if suffix == ".keras" or head.startswith(b"\x89HDF"):
        kind, remedy = "a Keras file, not a SavedModel", _EXPORT_KERAS
    elif suffix == ".onnx":
        kind, remedy = (
            "an ONNX model, not a SavedModel",
            f"ONNX Runtime serves it, without XLA. {_FROM_SOURCE}",
        )
    elif head[4:8] == b"TFL3":
        kind, remedy = "a TensorFlow Lite model, not a SavedModel", _FROM_SOURCE
    elif suffix == ".safetensors":
        kind = "a file of weights without a graph"
        remedy = "Load the model in Python with TensorFlow, and save it with tf.saved_model.save."
    elif suffix == ".cpb":
        kind = "a chunked model, which TensorFlow Java cannot load"
        remedy = "Export it without experimental_image_format, with large constants as variables."
    elif _ARCHIVE.match(head):
        kind, remedy = "an archive", "Unpack it, and give the folder that holds saved_model.pb."
    elif is_graph_def(head):
        kind, remedy = "a bare GraphDef", "Give that file itself, and not its folder."
    else:
        return None
    return TfxlaError(f"{path} is {kind}.", remedy)


def explain(path: Path, graph_files: tuple[str, ...]) -> TfxlaError:
    """The error for an existing path at which there is no model."""
    if not path.is_dir():
        found = explain_file(path) if path.is_file() else None
        return found or TfxlaError(
            f"{path} is not a SavedModel.",
            f"{_GIVE_FOLDER} Its graph must keep the name {graph_files[0]}.",
        )
    entries = sorted(islice(path.iterdir(), _MOST_ENTRIES))
    for entry in entries:
        if entry.name in graph_files and entry.is_symlink():
            return TfxlaError(
                f"{entry} is a link to {entry.readlink()}, which is missing.",
                "Download the model again, or copy it with its links followed (cp -rL).",
            )
    if is_spark_nlp(path):
        return TfxlaError(
            f"{path} is a Spark NLP annotator or pipeline, with no TensorFlow graph of its own.",
            "Of a pipeline, give the folder of one stage. An annotator on ONNX does not use XLA.",
            map(str, sorted(path.glob("stages/*/*_tensorflow"))),
        )
    patterns = (f"{'*/' * depth}{name}" for depth in (1, 2, 3) for name in graph_files)
    if inner := next((found for pattern in patterns for found in path.glob(pattern)), None):
        return TfxlaError(
            f"{path} is not a SavedModel, but there is one inside it.", f"Give {inner.parent}."
        )
    if (path / "config.json").is_file() and any(
        map(_HUGGING_FACE.match, (e.name for e in entries))
    ):
        return TfxlaError(
            f"{path} is a Hugging Face model, which has weights but no graph.",
            "Export it with Transformers 4 and tf-keras, by the TF class for its task: "
            "TFAutoModel.from_pretrained(path).save_pretrained(folder, saved_model=True). "
            "Then give folder/saved_model/1.",
        )
    if any(entry.suffix == ".index" for entry in entries):
        return TfxlaError(
            f"{path} is a checkpoint, which has weights but no signatures.",
            "Restore it in Python, and save the model with tf.saved_model.save.",
        )
    return next(filter(None, map(explain_file, filter(Path.is_file, entries))), None) or TfxlaError(
        f"{path} is not a SavedModel: it holds no {graph_files[0]}.", _GIVE_FOLDER
    )


def is_spark_nlp(path: Path) -> bool:
    patterns = ("metadata/part-00000*", "stages/*/metadata/part-00000*")
    files = (file for pattern in patterns for file in path.glob(pattern) if file.is_file())
    return any(b"com.johnsnowlabs" in head_of(file) for file in files)


def head_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_SIZE)
