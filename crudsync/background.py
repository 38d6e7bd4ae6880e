"""Work that goes on while the caller waits for a file or a library."""

import threading
from collections.abc import Callable


class Background[T]:
    """Calls a function on a thread. Unlike a pool's, it is a daemon, so Ctrl-C need not wait."""

    def __init__(self, work: Callable[[], T], worth_a_thread: bool = True) -> None:
        self._error: BaseException | None = None
        # A thread that never starts keeps its target, and so would hold the value in a cycle.
        self._thread: threading.Thread | None = None
        if worth_a_thread:
            self._thread = threading.Thread(target=self._run, args=[work], daemon=True)
            self._thread.start()
        else:
            self._value = work()

    def _run(self, work: Callable[[], T]) -> None:
        try:
            self._value = work()
        except BaseException as error:
            self._error = error

    def result(self) -> T:
        """Waits for the function, and returns or raises what it did."""
        if self._thread:
            self._thread.join()
        if self._error:
            raise self._error
        return self._value
