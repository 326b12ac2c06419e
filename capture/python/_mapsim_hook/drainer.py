"""A thread that moves the newest requests to the raw file, so that memory stays bounded and a kill loses little."""

from __future__ import annotations

import atexit
import contextlib
import faulthandler
import os
import select
import signal
import sys
import threading
import time
from typing import Any, Protocol

from . import warn
from .spool import Spool

POLL_SECONDS = 0.02
LEAST_SECONDS_BETWEEN = 0.7
SHARE_OF_TIME = 0.03  # Draining more often than the history needs may take no more of the job's time than this.
RECORDER_PERIOD = 0.3  # The recorder writes its own records within this time.


class Source(Protocol):
    def fill(self) -> float:
        """How much is waiting: 0 for nothing, 1 or more if it must be taken now."""

    def take(self) -> dict[str, Any]:
        """What is new, as a small snapshot."""


class Drainer:
    def __init__(self) -> None:
        self.process = os.getpid()
        self.spool = Spool()
        self.sources: list[Source] = []
        self.lock = threading.RLock()
        self.next_due = time.monotonic() + LEAST_SECONDS_BETWEEN
        self.stopped = False
        self.alarm, self.alarm_writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self.watches_sigterm = signal.getsignal(signal.SIGTERM) == signal.SIG_DFL and not has_native_handler()
        if self.watches_sigterm:
            # A Python handler runs only when the main thread does, and that may be stuck in a collective. This one
            # writes to the pipe from C, and the program's own handler replaces it.
            faulthandler.register(signal.SIGTERM, self.alarm_writer, all_threads=True)
        atexit.register(self.finish)
        if "multiprocessing.util" in sys.modules:  # Its forked workers skip atexit.
            sys.modules["multiprocessing.util"].Finalize(None, self.finish, exitpriority=0)
        threading.Thread(target=self.run, name="mapsim", daemon=True).start()

    def run(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals() - {signal.SIGTERM})
        poller = select.poll()
        poller.register(self.alarm, select.POLLIN)
        while not self.stopped or self.watches_sigterm:
            events = poller.poll(None if self.stopped else POLL_SECONDS * 1000)
            if events and events[0][1] == select.POLLIN:
                self.terminate()
            if events:  # Or the program closed the pipe.
                poller.unregister(self.alarm)
            self.drain(only_if_due=True)

    def terminate(self) -> None:
        """Does what SIGTERM would have done, once all is written."""
        began = time.monotonic()
        self.finish()
        time.sleep(max(0.0, began + RECORDER_PERIOD - time.monotonic()))
        faulthandler.unregister(signal.SIGTERM)
        os.kill(os.getpid(), signal.SIGTERM)

    def drain(self, only_if_due: bool = False, is_last: bool = False) -> None:
        if os.getpid() != self.process:
            return
        with self.lock:
            if self.stopped:
                return
            try:
                began = time.monotonic()
                least = 0.0 if not only_if_due else 1e-9 if began >= self.next_due else 1.0
                due = [source for source in self.sources if source.fill() >= least]
                for source in due:
                    self.spool.append({**source.take(), "is_last": is_last})
                if due:
                    self.next_due = began + max(LEAST_SECONDS_BETWEEN, (time.monotonic() - began) / SHARE_OF_TIME)
            except Exception as error:
                problem = f"the hook failed, so the framework's later requests are missing: {type(error).__name__}"
                warn(f"{problem}: {error}")
                self.spool.append({"problems": [problem], "is_last": True})
                is_last = True
            self.stopped = is_last or self.spool.has_failed

    def finish(self) -> None:
        self.drain(is_last=True)


def has_native_handler() -> bool:
    """Whether a library caught SIGTERM behind Python's back."""
    with contextlib.suppress(OSError), open("/proc/self/status", encoding="ascii", errors="replace") as status:
        return any(
            line.startswith("SigCgt:") and int(line.split()[1], 16) >> (signal.SIGTERM - 1) & 1 for line in status
        )
    return False


_drainer: Drainer | None = None
_making = threading.Lock()


def add_source(source: Source) -> Drainer:
    global _drainer
    with _making:
        if _drainer is None:
            _drainer = Drainer()
        _drainer.sources.append(source)
        return _drainer


def _forget_in_child() -> None:
    global _drainer, _making
    if _drainer is not None and _drainer.watches_sigterm and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        faulthandler.unregister(signal.SIGTERM)
    _drainer, _making = None, threading.Lock()


os.register_at_fork(after_in_child=_forget_in_child)
