"""Makes the graphs that `tfxla tune` tries, without timing them."""

from support.models import Copy
from testbed.models import exported
from tfxla import Runtime
from tfxla.commands.tune.variants import Variant, Variants
from tfxla.graph.reading import read_model
from tfxla.model.copying import write_copy
from tfxla.model.folder import locate


def tuned_variants(folders, **runtime):
    """A function that writes a model as a variant, as `tune -o` does."""
    makers = {}

    def make(name, *variant):
        source, output = locate(exported(name).folder), folders.mktemp(name) / "model"
        if name not in makers:
            where = Runtime(**runtime), folders.mktemp("variants")
            makers[name] = Variants(
                source, read_model(source), ("serve",), "serving_default", *where
            )
        write_copy(source, output, makers[name].written(Variant(*variant)).change(None))
        return Copy(output, name)

    return make
