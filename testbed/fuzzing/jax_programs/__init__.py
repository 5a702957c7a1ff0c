"""Small JAX functions, whose stripped exports must answer on TensorFlow Java as JAX does."""
