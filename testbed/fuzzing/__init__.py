"""Damages sound files at random. A reader must take each result, or refuse it with advice."""
