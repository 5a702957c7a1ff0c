"""The recipes in docs/hosts.md, and the newest exporter. Only `./dev hosts` runs them all."""

import json
import os
import re
import shutil
import zipfile
from pathlib import Path

import jpype
import numpy as np
import pytest

from benchmarks.servers import ONNX_RUNTIME
from support.commands import joined, output, shell
from support.jvms import observe
from support.manual import examples
from support.models import editing, nodes
from testbed import speech
from testbed.models import exported, run_tensorflow
from testbed.spark import Spark
from tfxla import inspect, rewrite
from tfxla.jvm.classpath import classpath, resolve
from tfxla.jvm.driver import java
from tfxla.jvm.jdk import require_java
from tfxla.jvm.process import JavaProcess
from tfxla.runtimes.releases import DEFAULT, NEWEST, RELEASES

PAGE = "docs/hosts.md"


@pytest.mark.hosts
def test_djl_compiles_by_the_config_alone(jvms, models, tmp_path):
    library, *stock = classpath("1.0.0")
    (natives,) = (jar for jar in stock if "-native-1.0.0-" in jar.name)
    with zipfile.ZipFile(natives) as jar:
        for name in (name for name in jar.namelist() if ".so" in name):
            (tmp_path / Path(name).name).write_bytes(jar.read(name))
    jars = resolve("DJL", ("ai.djl.tensorflow", "tensorflow-engine", "0.36.0", ""))
    (tmp_path / "Djl.java").write_text(examples(PAGE, "java")[0])
    folder = models("speech").folder
    audio = {"audio": np.linspace(-1, 1, 800, dtype=np.float32)[None]}
    expected = jvms.cpu().call(observe, folder, audio).outputs["logits"].flat[0]
    rewrite(folder)

    for mode in ("OFF", "AUTO"):
        env = {
            **os.environ,
            "TENSORFLOW_LIBRARY_PATH": str(tmp_path),
            "DJL_OFFLINE": "true",
            "OPT_OUT_TRACKING": "true",  # or DJL asks the cloud's metadata service where it runs
            "XLA_FLAGS": f"--xla_dump_to={mode}",
        }
        command = [require_java(), "-cp", joined([library, *jars]), "Djl.java", folder, mode]
        assert float(output(*command, cwd=tmp_path, env=env)) == pytest.approx(expected, abs=1e-4)
        assert bool(list(tmp_path.glob(f"{mode}/*cluster*"))) == (mode == "AUTO")


def on_onnx_runtime(file, inputs):
    environment = java("ai.onnxruntime.OrtEnvironment").getEnvironment()
    fed, tensor = java("java.util.HashMap")(), java("ai.onnxruntime.OnnxTensor")
    for name, array in inputs.items():
        fed.put(name, tensor.createTensor(environment, jpype.JArray.of(array)))
    result = environment.createSession(str(file)).run(fed)
    return np.array(result.get(0).getValue())


@pytest.mark.hosts
def test_tf2onnx_converts_a_stripped_convnext(jvms, tmp_path):
    folder = exported("convnext").folder
    (tmp_path / "convnext").symlink_to(folder)
    shell(examples(PAGE, "sh")[0], tmp_path)

    images = np.random.default_rng(0).uniform(0, 255, (1, 224, 224, 3)).astype(np.float32)
    jars = resolve("ONNX Runtime", ONNX_RUNTIME)
    with JavaProcess(jars) as process:
        features = process.call(on_onnx_runtime, tmp_path / "convnext.onnx", {"images": images})
    expected = jvms.cpu().call(observe, folder, {"images": images}).outputs["features"]
    np.testing.assert_allclose(features, expected, atol=1e-3)


@pytest.mark.hosts
@pytest.mark.parametrize("name", ["flax_mobile", "flax_encoder"])
def test_tf2onnx_converts_a_stripped_jax_model(models, tmp_path, name):
    model, file = models(name), tmp_path / "model.onnx"
    rewrite(model.folder)
    run_tensorflow("-m", "tf2onnx.convert", "--saved-model", model.folder, "--output", file)
    with JavaProcess(resolve("ONNX Runtime", ONNX_RUNTIME)) as process:
        model.check({"y": process.call(on_onnx_runtime, file, model.inputs)})


@pytest.mark.hosts
def test_spark_nlp_imports_wav2vec2_and_transcribes(tmp_path):
    spark = Spark("3.5.10", tmp_path)
    shutil.copytree(exported("wav2vec2").folder, tmp_path / "wav2vec2")
    shell(f"python <<END\n{examples(PAGE, 'python')[0]}END", tmp_path)
    audio, words = speech.clip("0880")
    (tmp_path / "clip.json").write_text(json.dumps({"samples": audio[0].tolist()}))

    own_natives = ["com.johnsnowlabs.nlp"]
    jars = resolve(
        "Spark NLP", ("com.johnsnowlabs.nlp", "spark-nlp_2.12", "5.5.3", ""), without=own_natives
    )
    jars = [*classpath("0.4.2")[1:], *jars]
    (source := tmp_path / "Transcribe.scala").write_text(examples(PAGE, "scala")[0])
    application = ["--class", "Transcribe", spark.build([source], jars), "wav2vec2", "clip.json"]
    settings = {
        "spark.driver.memory": "6g",
        "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
        "spark.kryoserializer.buffer.max": "2000m",
    }
    with pytest.raises(RuntimeError, match="DisableCopyOnRead"):
        spark.submit("local[2]", jars, settings, *application)

    shutil.rmtree(tmp_path / "imported", ignore_errors=True)
    shell(examples(PAGE, "sh")[1], tmp_path)
    # Its decoder drops the blanks before it merges repeats, and so loses double letters.
    single_letters = re.sub(r"(.)\1", r"\1", words).upper()
    assert spark.submit("local[2]", jars, settings, *application).strip() == single_letters
    packed = zipfile.ZipFile(tmp_path / "imported" / "wav_ctc_tensorflow").namelist()
    assert not [name for name in packed if "vocab" in name]  # so the page warns of assets

    # An annotator as others publish it, with its marks.
    annotator = tmp_path / "imported"
    shutil.rmtree(annotator)
    with editing(tmp_path / "wav2vec2") as saved:
        for call in (
            it for it in nodes(saved) if "pos_conv_embed" in it.name and it.op == "PartitionedCall"
        ):
            call.attr["_XlaMustCompile"].b = True
    assert spark.submit("local[2]", jars, settings, *application).strip() == single_letters
    assert [finding.kind for finding in inspect(annotator).findings] == ["xla_marks"]
    shell(examples(PAGE, "sh")[2], tmp_path)
    assert not inspect(annotator, target="0.4.0").findings
    assert spark.submit("local[2]", jars, settings, *application).strip() == single_letters


@pytest.mark.hosts
@pytest.mark.parametrize("kind", ["convolutions", "attention", "recurrent", "lookups"])
def test_keras_3_on_the_newest_tensorflow_exports_for_every_release(jvms, models, kind):
    model, marked = models(f"keras3_{kind}"), kind != "attention"

    def uses_xla(release):
        result = jvms.cpu(release.version).call(observe, model.folder, model.inputs)
        model.check(result.outputs)
        return result.used_xla

    (graph,) = inspect(model.folder).graphs
    assert graph.tensorflow.startswith(f"{NEWEST.tensorflow}.")
    assert [finding.kind for finding in graph.findings] == ["xla_marks"] * marked
    assert uses_xla(NEWEST) == uses_xla(DEFAULT) == marked

    assert rewrite(model.folder).changed == marked
    assert (model.folder / "fingerprint.pb").exists() != marked, "its uuid is the source's"
    assert not any(map(uses_xla, RELEASES[1:]))
    assert rewrite(model.folder, target=RELEASES[0].version).oldest_release == RELEASES[0].version
    assert not uses_xla(RELEASES[0])
