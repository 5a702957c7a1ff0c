"""Regenerates the descriptor set that lets tfxla read SavedModels without TensorFlow.

Run it in an environment that has the TensorFlow release whose schema you want.
"""

import importlib
from pathlib import Path

from google.protobuf.descriptor import FileDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet

ROOTS = (
    "tensorflow.core.protobuf.saved_model_pb2",
    "tensorflow.core.protobuf.config_pb2",
    "tensorflow.core.protobuf.tensor_bundle_pb2",
    "tensorflow.core.framework.kernel_def_pb2",
    "tensorflow.core.example.example_pb2",
    "tensorflow.compiler.xla.xla_data_pb2",
)
# The fields of TensorFlow Serving's warm-up records that tfxla reads, by message and number.
# A name that ends in * repeats. An Example is taken as its bytes.
SERVING = {
    "PredictionLog": {
        2: "classify_log ExampleLog",
        3: "regress_log ExampleLog",
        6: "predict_log PredictLog",
    },
    "ExampleLog": {1: "request ExampleRequest"},
    "ExampleRequest": {1: "model_spec ModelSpec", 2: "input ExampleInput"},
    "ExampleInput": {1: "example_list ExampleList", 2: "example_list_with_context ExampleList"},
    "ExampleList": {1: "examples* bytes", 2: "context bytes"},
    "PredictLog": {1: "request PredictRequest"},
    "PredictRequest": {1: "model_spec ModelSpec", 2: "inputs* NamedTensor"},
    "NamedTensor": {1: "key string", 2: "value TensorProto"},
    "ModelSpec": {3: "signature_name string"},
}
DESTINATION = Path(__file__).parents[1] / "python/tfxla/model/schema.binpb"


def add_after_its_imports(file: FileDescriptor, schema: FileDescriptorSet) -> None:
    if any(known.name == file.name for known in schema.file):
        return
    for dependency in file.dependencies:
        add_after_its_imports(dependency, schema)
    schema.file.add().ParseFromString(file.serialized_pb)


def add_serving(schema: FileDescriptorSet) -> None:
    file = schema.file.add(name="tfxla/serving.proto", package="tensorflow", syntax="proto3")
    file.dependency.append("tensorflow/core/framework/tensor.proto")
    for name, fields in SERVING.items():
        message = file.message_type.add(name=name)
        for number, described in fields.items():
            own, kind = described.split()
            field = message.field.add(name=own.rstrip("*"), number=number)
            field.label = field.LABEL_REPEATED if own.endswith("*") else field.LABEL_OPTIONAL
            if kind.islower():
                field.type = getattr(field, f"TYPE_{kind.upper()}")
            else:
                field.type, field.type_name = field.TYPE_MESSAGE, f".tensorflow.{kind}"


def main() -> None:
    schema = FileDescriptorSet()
    for root in ROOTS:
        add_after_its_imports(importlib.import_module(root).DESCRIPTOR, schema)
    add_serving(schema)
    DESTINATION.write_bytes(schema.SerializeToString(deterministic=True))


if __name__ == "__main__":
    main()
