"""Whether this process is crudsync's to tune. The command line's is. A caller's never is."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_OWNED = ContextVar("crudsync_owns_process", default=False)


@contextmanager
def owning_process() -> Iterator[None]:
    """Surrounds a command of the command line."""
    with _OWNED.set(True):
        yield


def owns_process() -> bool:
    """Whether signal handlers, hooks and the settings of libraries may be changed."""
    return _OWNED.get()


@contextmanager
def warnings_hidden(category: type[Warning] = Warning) -> Iterator[None]:
    """Keeps warnings off the command line. A caller's filters are shared by all its threads."""
    if not owns_process():
        yield
        return
    with warnings.catch_warnings(record=True):
        warnings.simplefilter("ignore", category)
        yield
