"""Sends small generated models through each rewrite and mode, and compares with the source.

Each call must have the same outcome, an answer or an error, unless tfxla refuses the model and
names the cause.
"""
