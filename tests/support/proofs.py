"""Asks the library's proof about a model's default signature, without loading its weights."""

from testbed.fuzzing.proofs.breaking import LENGTH, ROWS
from tfxla.jvm.driver import java, java_path


def obstacles(folder):
    """What stands in the way of merging rows, and of padding axis 1 with zeros if that is free."""
    loader = java("dev.tfxla.internal.load.BundleLoader")(
        java_path(folder), java("java.util.Arrays").asList("serve")
    )
    signature = loader.meta.getSignatureDefOrThrow("serving_default")
    prover = java("dev.tfxla.internal.proof.AxisProof$Prover")(loader.saved, signature)

    def free(tensors, axis):
        sizes = java("dev.tfxla.internal.graph.Signatures").sizes
        return [name for name, it in tensors.items() if list(sizes(it))[axis : axis + 1] == [-1]]

    def bucketed(axis):
        found = java("dev.tfxla.internal.padding.BucketedAxis").of(64)
        for name in free(signature.getInputsMap(), axis):
            found = found.withInput(name, axis, 0 if axis else None)
        for name in free(signature.getOutputsMap(), axis):
            found = found.withOutput(name, axis, lambda size: size)
        return found

    proofs = {ROWS: prover.ofRows(bucketed(0))}
    if free(signature.getInputsMap(), 1):
        proofs[LENGTH] = prover.ofLength(bucketed(1), java("java.util.ArrayList")())
    return {axis: proof.obstacle.orElse(None) for axis, proof in proofs.items()}
