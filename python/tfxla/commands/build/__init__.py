"""`tfxla build`."""
