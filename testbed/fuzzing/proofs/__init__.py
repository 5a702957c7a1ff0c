"""Tests the proof that rows and padding change no answer, on generated programs."""
