"""What stops a whole run. A row that fails is not an exception: it is a `Problem` in the result."""


class CrudsyncError(Exception):
    """The root of every error that crudsync raises. Its text never holds a password."""

    exit_code = 1

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(f"{message} {hint}" if hint else message)
        self.message = message
        self.hint = hint


class InputError(CrudsyncError):
    """The command, a file, a header or a table is wrong. Nothing was changed."""

    exit_code = 2


class LibraryError(InputError):
    """A library is missing, or does not load."""


class UnavailableError(CrudsyncError):
    """The database or store is unreachable, locked or deadlocked. Trying again may work."""

    exit_code = 3


class UnknownOutcomeError(UnavailableError):
    """The connection was lost during the commit: all of the run happened, or none of it."""


class NoFilesError(CrudsyncError):
    """A folder or pattern matched no file."""

    exit_code = 4


class RefusedError(CrudsyncError):
    """The database turned down the values that it was given."""


class PlanChangedError(CrudsyncError):
    """The plan is not the one that was approved."""


class DeclinedError(CrudsyncError):
    """The person who was asked said no."""

    def __init__(self) -> None:
        super().__init__("Not confirmed, so nothing was changed.")
