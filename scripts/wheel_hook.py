"""Puts the jars into the wheel. Without a JDK it builds one that can only rewrite."""

import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class JarsHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # ./dev keeps a checkout's jars fresh
            return
        sys.path[:0] = [self.root, str(Path(self.root, "python"))]
        from scripts.build_jars import build_jars
        from tfxla.jvm.jdk import java_tool

        if java_tool("javac"):
            build_jars("package", "-Dmaven.test.skip=true")
        else:
            self.app.display_warning("No JDK found: this wheel will have no Java library.")
