"""What the jobs on Spark share: their files, their GPUs, and the answers to expect."""

import json

import numpy as np

from support.serving import TEXT_INPUTS, text
from testbed.driving import Bundle
from tfxla.jvm.classpath import classpath, spark_jar
from tfxla.jvm.driver import tensors

# Up to 16 tokens have buckets.
TEXTS = [
    {name: value[row : row + 1] for name, value in text(12, length).items()}
    for row in range(12)
    for length in range(1, 21)
]
BOTH_EXECUTORS_FIRST = {
    "spark.scheduler.minRegisteredResourcesRatio": "1",
    "spark.scheduler.maxRegisteredResourcesWaitingTime": "300s",
    "spark.cores.max": "4",
    "spark.locality.wait": "0",
}


def libraries(*, gpu=False):
    return [spark_jar(), *classpath(gpu=gpu)]


def write_lines(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))


def write_texts(path, *columns):
    names = list(zip(columns, TEXT_INPUTS, strict=True))
    rows = ({column: row[name][0].tolist() for column, name in names} for row in TEXTS)
    write_lines(path, ({"id": number, **row} for number, row in enumerate(rows)))


def read_rows(folder):
    parts = (part.read_text().splitlines() for part in folder.glob("*.json"))
    return [json.loads(line) for lines in parts for line in lines]


def gpu_scheduling(folder, first, second, per_task):
    """Spark's settings for two workers that discover these addresses."""
    first_found, second_found = (
        json.dumps({"name": "gpu", "addresses": a}) for a in (first, second)
    )
    (script := folder / "discover").write_text(
        f"#!/bin/sh\nmkdir '{folder}/discovered' && echo '{first_found}' || echo '{second_found}'\n"
    )
    script.chmod(0o755)
    return {
        "spark.worker.resource.gpu.discoveryScript": str(script),
        "spark.worker.resource.gpu.amount": str(len(first)),
        "spark.executor.resource.gpu.amount": str(len(first)),
        "spark.task.resource.gpu.amount": str(per_task),
    }


def each_alone(folder, calls):
    with Bundle(folder, "OFF") as model:
        answers = []
        for inputs in calls:
            with tensors(inputs) as fed:
                answers.append({name: value[0] for name, value in model.call(fed).items()})
        return answers


def assert_answers(rows, expected, *, tolerance=1e-4, **outputs):
    assert len(rows) == len(expected)
    for row in rows:
        for column, name in outputs.items():
            wanted = expected[row["id"]][name]
            assert np.shape(row[column]) == wanted.shape
            np.testing.assert_allclose(row[column], wanted, atol=tolerance)
