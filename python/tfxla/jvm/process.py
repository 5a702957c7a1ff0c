"""A child process that holds a JVM, and runs Python functions beside it.

TensorFlow's Python runtime cannot share a process with TensorFlow Java, and a native abort or an
endless compilation should cost one child only.
"""

import logging
import math
import os
import pickle
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import psutil

from tfxla.errors import TfxlaError
from tfxla.jvm import cgroups
from tfxla.jvm.jdk import confining_options, require_java
from tfxla.model.scratch import temporary_folder

P = ParamSpec("P")
T = TypeVar("T")

_WATCH_SECONDS = 0.1
# The child takes this process's import path, and nothing from its working folder.
_BOOTSTRAP = "import sys; sys.path[:] = sys.argv[1:]; from tfxla.jvm.worker import serve; serve()"
_logger = logging.getLogger(__name__)


class ChildError(TfxlaError):
    """An exception, Java's or Python's, that a function raised in the child."""

    def __init__(self, kind: str, message: str, traceback: str) -> None:
        lines = message.strip().splitlines() or [""]
        super().__init__(
            f"{kind}: {lines[0]}", "Run again with --verbose for TensorFlow's own log.", lines[1:8]
        )
        self.kind = kind
        self.message = message
        self.traceback = traceback
        self.args = (kind, message, traceback)


class LimitReached(TfxlaError):
    """The child was stopped at its `time` or its `memory` limit."""

    def __init__(self, which: str, seconds: float) -> None:
        super().__init__(
            f"The Java process was stopped after {seconds:.0f} s, at its {which} limit.",
            "Raise the limit, or see what takes so much with tfxla explain.",
        )
        self.which = which
        self.seconds = seconds


def reason(error: TfxlaError) -> str:
    """Why a call failed, whole and on one line."""
    parts = (
        [error.message or error.kind]
        if isinstance(error, ChildError)
        else [error.cause, *error.details]
    )
    return " ".join(" ".join(parts).split())


class JavaProcess:
    """Use it as a context manager. The functions given to `call` use `tfxla.jvm.driver`."""

    def __init__(
        self,
        classpath: Sequence[Path],
        *,
        env: Mapping[str, str] | None = None,
        jvm_options: Sequence[str] = (),
        timeout: float | None = None,
        verbose: bool = False,
    ) -> None:
        """`timeout` is the seconds that one call may take. `verbose` shows TensorFlow's log."""
        java_home = str(require_java().parents[1])
        self.timeout = timeout
        self.memory_limit = math.inf
        self._shown = 0 if verbose else None
        self._last_log = ""
        self._one_at_a_time = threading.Lock()
        self._cleanup = ExitStack()
        scratch = self._cleanup.enter_context(temporary_folder())
        self._log = scratch / "log"
        temporary = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(scratch))
        with self._log.open("wb") as log:
            self._child = subprocess.Popen(
                [sys.executable, "-c", _BOOTSTRAP, *filter(None, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env={**os.environ, "JAVA_HOME": java_home, **temporary, **(env or {})},
            )
        assert self._child.stdin
        assert self._child.stdout
        self._requests, self._replies = self._child.stdin, self._child.stdout
        options = [*confining_options(scratch), *jvm_options]
        try:
            # In a virtual environment on Windows, the child is only a launcher of this process.
            self._pid: int = self._exchange((list(map(str, classpath)), options, self._log))
        except BaseException:
            self.close()
            raise

    def call(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Runs a module-level function in the child. Arguments and result are copied."""
        with self._one_at_a_time:
            result: T = self._exchange((function, args, kwargs))
        return result

    @contextmanager
    def limited_to(self, seconds: float | None) -> Iterator[None]:
        """For the calls in this block. None leaves the limit as it is."""
        usual, self.timeout = self.timeout, seconds or self.timeout
        try:
            yield
        finally:
            self.timeout = usual

    @property
    def is_alive(self) -> bool:
        return self._child.poll() is None

    def log(self) -> str:
        """What the child has printed. It can still be read after `close`."""
        with suppress(FileNotFoundError):
            self._last_log = self._log.read_text("utf-8", errors="replace")
        return self._last_log

    def close(self) -> None:
        self._child.kill()
        self._child.wait()
        with suppress(OSError):
            self._requests.close()
        if not self._replies.closed:
            with self._replies:
                # Waits until a launcher's process has gone too, and holds no file open.
                self._replies.read()
        self.log()
        self._cleanup.close()

    def __enter__(self) -> "JavaProcess":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _exchange(self, request: object) -> Any:
        # Two layers, so that a request that cannot be unpickled leaves the stream in step.
        message = pickle.dumps(request)
        answered, reached = threading.Event(), list[LimitReached]()
        watchdog = threading.Thread(target=self._watch, args=(answered, reached), daemon=True)
        watchdog.start()
        try:
            pickle.dump(message, self._requests)
            self._requests.flush()
            result, error = pickle.load(self._replies)
        except (EOFError, OSError, pickle.UnpicklingError):  # Windows has no BrokenPipeError here
            raise (reached[0] if reached else self._death()) from None
        except BaseException:  # such as Ctrl-C, after which the next call would get this answer
            self._child.kill()
            self._child.wait()
            raise
        finally:
            answered.set()
            watchdog.join()
            self._show_log()
        if reached or error:  # the watchdog may strike just as the answer arrives
            raise reached[0] if reached else error
        return result

    def _watch(self, answered: threading.Event, reached: list[LimitReached]) -> None:
        start = time.monotonic()
        while not answered.wait(_WATCH_SECONDS):
            self._show_log()
            seconds = time.monotonic() - start
            late = seconds > (self.timeout or math.inf)
            if late or (self.memory_limit < math.inf and self.resident_bytes() > self.memory_limit):
                reached.append(LimitReached("time" if late else "memory", seconds))
                self._child.kill()
                self._child.wait()
                return

    def resident_bytes(self) -> int:
        return resident_bytes(self._pid)

    def _show_log(self) -> None:
        if self._shown is not None and (lines := self.log()[self._shown :].rpartition("\n")[0]):
            self._shown += len(lines) + 1
            # It quotes names from the model, which must not steer the terminal. As a warning, it
            # shows where no logging is set up.
            _logger.warning(re.sub(r"[^\n\t -~\xa0-\U0010ffff]", "?", lines))

    def _death(self) -> TfxlaError:
        status = self._child.wait()
        # After the frame at fault, the JVM's account of a crash has only general advice.
        log = self.log().partition("# No core dump")[0].partition("# Core dump")[0]
        return TfxlaError(
            f"The Java process died with status {status}.",
            "Run again with --verbose for TensorFlow's own log.",
            [line for line in log.splitlines() if line != "#"][-8:],
        )


def resident_bytes(pid: int) -> int:
    """0 once the process has ended."""
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).memory_info().rss
    return 0


def most_memory() -> float:
    """The bytes that children may take, which leaves the machine or the container usable."""
    return 0.75 * min(psutil.virtual_memory().total, cgroups.memory_limit())
