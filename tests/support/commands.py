"""Runs the installed commands, as a user would."""

import json
import os
import subprocess
import sys
from pathlib import Path

BIN = Path(sys.executable).parent


def run(program, *arguments, status=0, **options):
    result = subprocess.run(
        [BIN / program, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert "Traceback" not in result.stderr, result.stderr
    assert result.returncode == status, result.stdout + result.stderr
    return result


def report(program, *arguments, **options):
    return json.loads(run(program, *arguments, "--json", **options).stdout)


def output(*command, **options):
    """What any program prints, which must succeed."""
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


def shell(script, folder, bin_=BIN, **variables):
    """Runs lines from the manual, and stops at the first that fails."""
    env = {**os.environ, "PATH": f"{bin_}{os.pathsep}{os.environ['PATH']}", **variables}
    return output("bash", "-ec", script, cwd=folder, env=env)


def joined(paths):
    return os.pathsep.join(map(str, paths))
