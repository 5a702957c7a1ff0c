"""Holds the working tree to what was released. docs/deployment.md says what is promised."""
