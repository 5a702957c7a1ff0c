"""Computes constants for the cures, on TensorFlow Java. It starts Java on first use only."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack

from tfxla.errors import TfxlaError
from tfxla.jvm.process import ChildError, JavaProcess
from tfxla.jvm.runtime import Runtime
from tfxla.model.schema import ConfigProto, GraphDef, TensorProto
from tfxla.passes.cures.cure import CannotEvaluate

_MOST_SECONDS = 600
_log = logging.getLogger(__name__)


class JavaEvaluator(ExitStack):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__()
        self._runtime = runtime
        self._java: JavaProcess | None = None

    def __call__(self, graph: GraphDef, fetches: Sequence[str]) -> list[TensorProto]:
        if self._java is None:
            _log.info("Computing constants on TensorFlow Java...")
            try:
                self._java = self.enter_context(self._runtime.start(_MOST_SECONDS))
            except TfxlaError as error:
                remedy = f"{error.remedy} Or add --skip-cure precompute --skip-cure slices."
                raise TfxlaError(error.cause, remedy, error.details) from error
        try:
            values = self._java.call(_run, graph.SerializeToString(), plain_config(), fetches)
        except ChildError as error:
            raise CannotEvaluate(error.cause) from error
        return [TensorProto.FromString(value) for value in values]


def plain_config() -> bytes:
    """A GPU would round float32 products, and Grappler would only copy the constants about."""
    config = ConfigProto(device_count={"GPU": 0}, allow_soft_placement=True)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = -1  # type: ignore[assignment]
    return config.SerializeToString()


def _run(definition: bytes, config: bytes, fetches: Sequence[str]) -> list[bytes]:
    import jpype

    from tfxla.jvm.driver import bridge, java, proto, to_array

    def parsed(name: str, data: bytes) -> object:
        return proto(name).parseFrom(jpype.JArray(jpype.JByte)(data))

    with java("org.tensorflow.Graph")() as graph:
        graph.importGraphDef(parsed("GraphDef", definition))
        with java("org.tensorflow.Session")(graph, parsed("ConfigProto", config)) as session:
            runner = session.runner()
            for name in fetches:
                runner.fetch(name)
            run = bridge().run(runner, False)
            try:
                return [to_array(tensor).item() for tensor in run.outputs]
            finally:
                run.closeOutputs()
