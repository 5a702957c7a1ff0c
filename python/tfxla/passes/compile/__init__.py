"""Decides what XLA compiles, and builds that: for `--add`, `inspect`, `explain` and `tune`.

The Java library's packages `policy` and `rewrite` do the same, under the same names.
"""
