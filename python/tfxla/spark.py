"""A `pyspark.ml` Transformer over the Java one."""

import json
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from pyspark.ml import Transformer
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable

from tfxla.errors import TfxlaError
from tfxla.jvm.classpath import classpath, spark_jar
from tfxla.runtimes.releases import DEFAULT_VERSION

_MODES = ("AS_SAVED", "OFF", "AUTO", "COMPILE")
# Each has a method of its name in the Java class PythonOptions.
_PLAIN_OPTIONS = (
    *("mode", "batchBuckets", "maxCompiledShapes", "paddingTolerance", "strict", "requireGpu"),
    *("assumeIndependentRows", "acceptDifferences"),
)
_LOADED: "WeakKeyDictionary[Any, dict[str, Any]]" = WeakKeyDictionary()
"""The Java transformers of each session, by their parameters. Copies of a stage share one."""


def _mode(value: Any) -> str:
    if str(value).upper() not in _MODES:
        raise TypeError(f"The mode is one of {', '.join(_MODES)}, unlike {value}")
    return str(value).upper()


def _columns(value: Any) -> dict[str, str]:
    if not isinstance(value, dict) or not all(
        isinstance(it, str) for it in (*value, *value.values())
    ):
        raise TypeError("Give a dict from the model's names to those of columns")
    return dict(value)


def _axes(value: Any) -> list[dict[str, Any]]:
    """As JSON has them, so that a saved stage loads equal."""
    axes = []
    for axis in [value] if isinstance(value, dict) else value:
        if not {"buckets", "inputs"} <= axis.keys() <= {"buckets", "inputs", "outputs"}:
            raise TypeError(f"An axis has buckets, inputs and perhaps outputs, unlike {list(axis)}")
        inputs = {
            k: [it, 0] if isinstance(it, int) else list(it) for k, it in axis["inputs"].items()
        }
        outputs = {name: TypeConverters.toInt(it) for name, it in axis.get("outputs", {}).items()}
        buckets = TypeConverters.toListInt(list(axis["buckets"]))
        axes.append({"buckets": buckets, "inputs": inputs, "outputs": outputs})
    return axes


def _param(name: str, text: str, convert: Callable[[Any], Any]) -> Any:
    return Param(Params._dummy(), name, text, convert)


class XlaTransformer(Transformer, DefaultParamsReadable, DefaultParamsWritable):  # type: ignore[misc]
    """Adds a SavedModel's outputs to a DataFrame as columns.

    A saved stage holds the parameters, and so the model's path, but not the model.
    """

    modelPath = _param("modelPath", "a folder on the driver, or a URI", str)
    signature = _param("signature", "in place of serving_default", TypeConverters.toString)
    inputCols = _param("inputCols", "the column for each input that has another name", _columns)
    outputCols = _param("outputCols", "the outputs to add, with their columns", _columns)
    mode = _param("mode", f"one of {', '.join(_MODES)}", _mode)
    batchBuckets = _param("batchBuckets", "the sizes of batches", TypeConverters.toListInt)
    axisBuckets = _param("axisBuckets", "the buckets, inputs and outputs of each length", _axes)
    maxCompiledShapes = _param("maxCompiledShapes", "as in XlaOptions", TypeConverters.toInt)
    paddingTolerance = _param("paddingTolerance", "as in XlaOptions", TypeConverters.toFloat)
    strict = _param("strict", "as in XlaOptions", TypeConverters.toBoolean)
    requireGpu = _param("requireGpu", "as in XlaOptions", TypeConverters.toBoolean)
    assumeIndependentRows = _param(
        "assumeIndependentRows", "as in XlaOptions", TypeConverters.toBoolean
    )
    acceptDifferences = _param("acceptDifferences", "as in XlaOptions", TypeConverters.toBoolean)
    opLibraries = _param("opLibraries", "files that define custom ops", TypeConverters.toListString)
    tfJava = _param("tfJava", "the release of TensorFlow Java to fetch", TypeConverters.toString)
    gpu = _param("gpu", "whether to fetch the natives for NVIDIA GPUs", TypeConverters.toBoolean)

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self._setDefault(inputCols={}, outputCols={}, axisBuckets=[], opLibraries=[])
        self._setDefault(tfJava=DEFAULT_VERSION, gpu=False)
        self.setParams(**params)

    def setParams(self, **params: Any) -> "XlaTransformer":
        for name in (name for name in params if not self.hasParam(name)):
            known = ", ".join(param.name for param in self.params)
            raise TypeError(f"XlaTransformer has no parameter {name}. It has: {known}")
        self._set(**{name: value for name, value in params.items() if value is not None})
        return self

    def counts(self) -> dict[str, int]:
        """The `loads`, `compilations` and `fallbacks` on all executors so far."""
        loaded = [it[self._key()] for it in _LOADED.values() if self._key() in it]
        names = ("loads", "compilations", "fallbacks")
        return {name: sum(getattr(it, name)().sum() for it in loaded) for name in names}

    def close(self) -> None:
        """Frees the model on the executors. A later `transform` loads it again."""
        for loaded in _LOADED.values():
            if transformer := loaded.pop(self._key(), None):
                transformer.close()

    def _transform(self, dataset: Any) -> Any:
        session = dataset.sparkSession
        if not hasattr(dataset, "__dict__") or "_jdf" not in vars(dataset):
            raise TfxlaError(
                "XlaTransformer cannot run through Spark Connect.", "Use a classic SparkSession."
            )
        loaded = _LOADED.setdefault(session, {})
        if self._key() not in loaded:
            loaded[self._key()] = self._load(session)
        return type(dataset)(loaded[self._key()].transform(dataset._jdf), session)

    def _key(self) -> str:
        values = {param.name: value for param, value in self.extractParamMap().items()}
        return json.dumps([self.uid, values])

    def _load(self, session: Any) -> Any:
        if not self.isDefined(self.modelPath):
            raise TfxlaError("The XlaTransformer has no modelPath.", "Give the model's folder.")
        value = self.getOrDefault
        java = _java_package(session, value(self.tfJava), value(self.gpu))
        options = java.PythonOptions()
        for name in filter(self.isDefined, _PLAIN_OPTIONS):
            getattr(options, name)(value(name))
        for axis in value(self.axisBuckets):
            options.axisBuckets(axis["buckets"], axis["inputs"], axis["outputs"])
        builder = java.XlaTransformer.builder().options(options)
        if self.isDefined(self.signature):
            builder = builder.signature(value(self.signature))
        for name, column in value(self.inputCols).items():
            builder = builder.input(name, column)
        for name, column in value(self.outputCols).items():
            builder = builder.output(name, column)
        for library in value(self.opLibraries):
            builder = builder.opLibrary(library)
        return builder.load(session._jsparkSession, value(self.modelPath))


def _java_package(session: Any, tf_java: str, gpu: bool) -> Any:
    """Adds the wheel's jars to the session, unless it was started with them."""
    jvm = session._jvm
    if type(jvm.dev.tfxla.spark.PythonOptions).__name__ != "JavaClass":
        for jar in (spark_jar(), *classpath(tf_java, gpu=gpu)):
            session._jsparkSession.sessionState().resourceLoader().addJar(str(jar))
    return jvm.dev.tfxla.spark
