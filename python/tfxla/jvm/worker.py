"""The child's side of `JavaProcess`."""

import os
import pickle
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import jpype

from tfxla.errors import TfxlaError
from tfxla.jvm.process import ChildError

_log: Path


def serve() -> None:
    # Native code prints to standard output, so the replies get a descriptor of their own.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # So do the requests. On Windows a library that looks at standard input as it loads, such as
    # NumPy or TensorFlow, waits for as long as a thread is blocked in reading it.
    pipe = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # an abort would leave gigabytes behind
    # Importing it would abort the JVM, or silently replace its natives.
    sys.modules["tensorflow"] = None  # type: ignore[assignment]

    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(pipe, requests), daemon=True).start()
    handle: Callable[..., object] = _start_jvm
    while True:
        replies.write(_reply(handle, requests.get()))
        replies.flush()
        handle = _call


def _listen(pipe: BinaryIO, requests: "queue.SimpleQueue[bytes]") -> None:
    """Ends the process when the parent goes, even in the middle of a call."""
    try:
        while True:
            requests.put(pickle.load(pipe))
    finally:
        os._exit(0)


def own_log() -> str:
    """What this child has printed."""
    return _log.read_text("utf-8", errors="replace")


def _start_jvm(classpath: list[str], options: list[str], log: Path) -> int:
    global _log
    _log = log
    jpype.startJVM(*options, classpath=classpath, convertStrings=True, interrupt=False)
    return os.getpid()


def _call(function: Callable[..., object], args: Any, kwargs: Any) -> object:
    return function(*args, **kwargs)


def _reply(handle: Callable[..., object], request: bytes) -> bytes:
    try:
        return pickle.dumps((handle(*pickle.loads(request)), None))
    except TfxlaError as error:
        return pickle.dumps((None, error))
    except BaseException as error:
        trace = traceback.format_exc()
        if jpype.isJVMStarted() and isinstance(error, jpype.JException):
            java: Any = error
            kind, message = java.getClass().getSimpleName(), java.getMessage() or ""
            return pickle.dumps((None, ChildError(kind, message, trace + java.stacktrace())))
        return pickle.dumps((None, ChildError(type(error).__name__, str(error), trace)))
