"""A PySpark job on two executors, whose session starts without any jar of tfxla's."""

import json
import sys

from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession

from tfxla.spark import XlaTransformer


def show(name, value):
    print(name, json.dumps(value))


def rows_of(frame):
    return [json.loads(row) for row in frame.toJSON().collect()]


def refusal(transformer, frame):
    try:
        return rows_of(transformer.transform(frame))
    except Exception as error:
        return str(error)


builder = SparkSession.builder.master("local-cluster[2,2,768]")
for key, value in json.loads(sys.argv[1]).items():
    builder = builder.config(key, value)
spark = builder.getOrCreate()

example = {"spark": spark}
exec(sys.argv[2], example)
show("example", rows_of(example["scored"]))

axis = {
    "buckets": [8, 16],
    "inputs": dict.fromkeys(("input_ids", "attention_mask", "token_type_ids"), 1),
    "outputs": {"hidden": 1},
}
text = XlaTransformer(
    modelPath="text",
    inputCols={"input_ids": "ids"},
    mode="COMPILE",
    batchBuckets=[4],
    axisBuckets=axis,
)
show("text", rows_of(text.transform(spark.read.json("tokens.json").repartition(8))))
show("counts", text.counts())
text.close()

numbers = spark.read.json("numbers.json")
stages = [
    VectorAssembler(inputCols=list("abcd"), outputCol="features"),
    XlaTransformer(
        modelPath="plain", inputCols={"x": "features"}, outputCols={"y": "answer"}, mode="compile"
    ),
]
Pipeline(stages=stages).fit(numbers).save("saved")
loaded = PipelineModel.load("saved")
show("pipeline", rows_of(loaded.transform(numbers).drop("features")))
show("pipeline_counts", loaded.stages[1].counts())
three = VectorAssembler(inputCols=list("abc"), outputCol="features").transform(numbers)
show("short_vector", refusal(loaded.stages[1], three))
spark.stop()
