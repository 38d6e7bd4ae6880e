"""Keeps Ctrl-C from hiding whether a run was committed."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from crudsync.errors import UnknownOutcomeError
from crudsync.process import owns_process

_ASK_HISTORY = "`crudsync history` tells whether the run was applied."


class Interrupts:
    """From the commit on, Ctrl-C must wait: the user has to learn that the run was applied.

    In a caller's process it waits for the commit alone, and a later KeyboardInterrupt gets a note.
    """

    def __init__(self) -> None:
        self.pending = False
        self._held: list[signal.Signals] = []
        """The signals that would raise KeyboardInterrupt, and that are being held back."""
        self._on_main_thread = threading.current_thread() is threading.main_thread()
        self._owns_process = self._on_main_thread and owns_process()
        self._began_commit = False
        self._report_unraisable = sys.unraisablehook

    def __enter__(self) -> Interrupts:
        if self._owns_process:
            sys.unraisablehook = self._catch_swallowed
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, KeyboardInterrupt) and self._began_commit:
            error.add_note(f"crudsync had begun to commit. {_ASK_HISTORY}")
        if self._owns_process:
            sys.unraisablehook = self._report_unraisable
        self.release()

    def _catch_swallowed(self, unraisable: sys.UnraisableHookArgs) -> None:
        """Python drops a Ctrl-C that lands in a finalizer, and PyMySQL has one for each query."""
        if isinstance(unraisable.exc_value, KeyboardInterrupt):
            self.pending = True
        else:
            self._report_unraisable(unraisable)

    @contextmanager
    def committing(self) -> Iterator[None]:
        """Surrounds the commit. A second Ctrl-C gives up on one that hangs."""

        def first(*_: object) -> None:
            self.pending = True
            self._handle_with(second)

        def second(*_: object) -> None:
            raise UnknownOutcomeError(
                "Interrupted during the commit, so the outcome is unknown.", _ASK_HISTORY
            )

        if self.pending:
            raise KeyboardInterrupt
        if self._on_main_thread:
            stops = (signal.SIGINT, signal.SIGTERM)
            self._held = [s for s in stops if signal.getsignal(s) is signal.default_int_handler]
        self._handle_with(first)
        self._began_commit = True
        try:
            yield
        finally:
            if not self._owns_process:
                self.release()
        self._handle_with(lambda *_: setattr(self, "pending", True))

    def release(self) -> None:
        """Lets Ctrl-C through again. One that came meanwhile is `pending`."""
        self._handle_with(signal.default_int_handler)
        self._held = []

    def _handle_with(self, handler: Callable[..., object]) -> None:
        for held in self._held:
            signal.signal(held, handler)
