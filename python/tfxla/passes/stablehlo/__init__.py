"""Turns jax2tf's modules, and the XLA ops of its older exports, into TensorFlow's own ops.

The right answer here is JAX's: it clamps, drops or fills where TensorFlow's kernels would fail.
"""
