"""Ctrl-C and SIGTERM: the first asks to stop at the next safe point, the second stops at once."""

import contextlib
import multiprocessing
import multiprocessing.resource_tracker
import os
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from types import FrameType
from typing import Any

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# How long Python gets to act on a signal by itself.
_GRACE_SECONDS = 1.0
_NOTICE = b"\nStopping as soon as it is safe. Another Ctrl-C stops at once, without saving.\n"
_is_watching = False


class StopRequested(BaseException):
    """Raised by `StopSignals.check`."""


class StopSignals:
    """While entered, notes the first signal. A second one stops the program, whatever it is in."""

    def __init__(self) -> None:
        self.received = 0
        self._previous: dict[int, Any] = {}
        self._stack, self._process = contextlib.ExitStack(), os.getpid()

    def __enter__(self) -> "StopSignals":
        if _is_main_thread():
            self._stack.enter_context(_watching())
            for number in _SIGNALS:
                self._previous[number] = signal.signal(number, self._note) or signal.SIG_DFL
        return self

    def __exit__(self, *_: object) -> None:
        with self._stack:
            for number, handler in self._previous.items():
                signal.signal(number, handler)

    def check(self) -> None:
        """Raises `StopRequested` if a signal has come."""
        if self.received:
            raise StopRequested

    def _note(self, number: int, _: FrameType | None) -> None:
        self.received = number
        for each, handler in self._previous.items():
            signal.signal(each, signal.SIG_DFL if handler == signal.SIG_IGN else handler)
        # A forked worker inherits this handler, but never calls `check`.
        if os.getpid() != self._process and number == signal.SIGTERM:
            signal.raise_signal(number)


@contextlib.contextmanager
def children_ignore_ctrl_c() -> Iterator[None]:
    """Processes started inside outlive a Ctrl-C, which a terminal sends to all of them.

    They inherit this thread's blocking of the signal. Another thread receives it for this process.
    """
    if not _is_main_thread() or not hasattr(signal, "pthread_sigmask"):
        yield
        return
    default_method = multiprocessing.get_all_start_methods()[0]
    if (multiprocessing.get_start_method(allow_none=True) or default_method) != "fork":
        # Left to start with the first child, the tracker would unblock the signal.
        multiprocessing.resource_tracker.ensure_running()
    with _watching():
        previous = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextlib.contextmanager
def _watching() -> Iterator[None]:
    """Counts signals in a thread, because Python runs no handler during a long compiled call."""
    global _is_watching
    if _is_watching:
        yield
        return
    reader, writer = socket.socketpair()
    with reader, writer:
        writer.setblocking(False)
        thread = threading.Thread(target=_watch, args=[reader], daemon=True)
        thread.start()
        previous, _is_watching = signal.set_wakeup_fd(writer.fileno()), True
        try:
            yield
        finally:
            _is_watching = False
            signal.set_wakeup_fd(previous)
            writer.shutdown(socket.SHUT_WR)
            thread.join()


def _watch(reader: socket.socket) -> None:
    """Reads signal numbers until the socket closes."""
    received: list[int] = []
    deadline = None
    while True:
        timeout = None if deadline is None else max(deadline - time.monotonic(), 0)
        if select.select([reader], [], [], timeout)[0]:
            if not (numbers := reader.recv(64)):
                return
            for number in numbers:
                if number in _SIGNALS:
                    received.append(number)
                    if len(received) <= 2:
                        deadline = time.monotonic() + _GRACE_SECONDS
            continue
        deadline = None
        if len(received) == 1:
            with contextlib.suppress(OSError):
                os.write(2, _NOTICE)
        # An interactive session may hold work of its own, so it has to wait for the call.
        elif not hasattr(sys, "ps1"):
            os._exit(128 + received[-1])


def _stop_watching_in_child() -> None:
    """A forked child has no watching thread, and its signals must not count as the parent's."""
    global _is_watching
    if _is_watching:
        _is_watching = False
        signal.set_wakeup_fd(-1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_stop_watching_in_child)
