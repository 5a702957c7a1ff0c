"""Python's TensorFlow loads what each pass writes. It is slow to start, so one process does all."""

import json

import numpy as np

from support.children import reuse_children
from support.passes import tuned_variants
from testbed.models import run_tensorflow
from tfxla import rewrite
from tfxla.commands.tune.variants import FOLDED, IN_PARTS, WHOLE

_RUN_EACH = """
import json, os, sys, tempfile
dump = tempfile.TemporaryDirectory()
os.environ["XLA_FLAGS"] = f"--xla_dump_to={dump.name}"
import numpy as np, tensorflow as tf
from testbed.models import exported
compiled = []
for name, folder in json.loads(sys.argv[1]):
    before = len(os.listdir(dump.name))
    model = tf.saved_model.load(folder, tags=["serve"])
    inputs = {key: tf.constant(value) for key, value in exported(name).inputs().items()}
    np.savez(f"{folder}.npz", **model.signatures["serving_default"](**inputs))
    if hasattr(model, "compiled"):
        model.compiled(inputs["x"])
    if name == "large_constants":
        assert model.layers(inputs["x"]).shape == inputs["x"].shape
        assert tf.io.read_file(model.note) == b"kept"
    compiled.append(len(os.listdir(dump.name)) > before)
print(json.dumps(compiled))
"""


def test_python_loads_the_results_and_compiles_only_where_asked(
    jvms, models, monkeypatch, tmp_path_factory
):
    reuse_children(monkeypatch, jvms)
    plain = [models(name) for name in ("speech", "marked_everywhere", "keras3", "convolutions")]
    plain += map(models, ("flax_recurrent", "flax_captured", "flax_mobile_older"))
    for model in plain:
        rewrite(model.folder, target="0.4.0", accept_differences=True, verify=False)
    compiled = []
    for kind, names in [
        ("mark_added", ("plain", "control_flow", "flat")),
        ("divided", ("upscaling",)),
        ("guarded", ("lookups_in_a_loop", "hazards", "self_checking")),
        ("made_variable", ("large_constants", "constant_work", "frozen")),
    ]:
        for model in map(models, names):
            assert kind in {
                edit.kind for edit in rewrite(model.folder, add=True, verify=False).edits
            }
            compiled.append(model)
    made = tuned_variants(tmp_path_factory)
    plain += [made(name, FOLDED) for name in ("attention", "control_flow", "vocabulary")]
    compiled += [made("attention", kind) for kind in (IN_PARTS, WHOLE)]

    jobs = json.dumps([(model.name, str(model.folder)) for model in plain + compiled])
    used_xla = json.loads(run_tensorflow("-c", _RUN_EACH, jobs))
    assert used_xla == [False] * len(plain) + [True] * len(compiled)
    for model in plain + compiled:
        with np.load(f"{model.folder}.npz") as outputs:
            model.check(dict(outputs))
