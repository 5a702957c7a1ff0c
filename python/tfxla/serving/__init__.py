"""`tfxla.serve`: a model in Python, served by the Java library."""
