"""Lets the commands share child JVMs, which take longer to start than a small model to run."""

import json
import math
import os
import re
from dataclasses import asdict
from functools import cache

from tfxla.jvm.runtime import Runtime
from tfxla.model.folder import locate
from tfxla.model.plan import ProcessSettings
from tfxla.model.scratch import temporary_folder
from tfxla.running import served

_MOST_IDLE = 5
REAL_START = Runtime.start
_DUMP = re.compile("(?<=--xla_dump_to=')[^']+")


def reuse_children(monkeypatch, jvms):
    """A child that a command is done with serves the next one that asks for the same flags."""
    idle = _idle_children(jvms)

    def start(runtime, timeout=None, env=None, *, planned=None):
        plan = json.loads(locate(planned).plan.read_text()) if planned else {}
        env = {"TF_CPP_MIN_LOG_LEVEL": "0", **(env or {})}

        def dumping_to(folder):
            return {name: _DUMP.sub(str(folder), value) for name, value in env.items()}

        process = plan.get("process", asdict(ProcessSettings()))
        key = runtime, process, dumping_to(""), os.getenv("TF_ENABLE_ONEDNN_OPTS")
        if entry := next((each for each in idle if each[0] == key), None):
            idle.remove(entry)
        else:
            # XLA reads its flags once, so it dumps into a link that each user points elsewhere.
            link = jvms.enter_context(temporary_folder()) / "dump"
            child = REAL_START(runtime, env=dumping_to(link), planned=planned)
            entry = key, jvms.enter_context(child), link
        if dump := _DUMP.search(env.get("XLA_FLAGS", "")):
            entry[2].unlink(missing_ok=True)
            entry[2].symlink_to(dump[0])
        return _Lease(idle, entry, timeout)

    monkeypatch.setattr(Runtime, "start", start)


@cache
def _idle_children(jvms):
    return []


def _unload_all():
    for key in list(served._loaded):
        served._unload(key)


class _Lease:
    def __init__(self, idle, entry, timeout):
        self._idle, self._entry, self._child = idle, entry, entry[1]
        self.timeout, self.memory_limit = timeout, math.inf

    def __getattr__(self, name):
        return getattr(self._child, name)

    def call(self, *arguments):
        self._child.timeout, self._child.memory_limit = self.timeout, self.memory_limit
        return self._child.call(*arguments)

    def close(self):
        if self._child is not None and self._child.is_alive:
            self.timeout, self.memory_limit = None, math.inf
            self.call(_unload_all)
            self._idle.append(self._entry)
            if len(self._idle) > _MOST_IDLE:
                self._idle.pop(0)[1].close()
        self._child = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
