"""Turns what a store's client raised into crudsync's errors.

A client's own text is never repeated: it quotes signed URLs, signatures and connection strings.
"""

import re
import socket
import ssl
from collections.abc import Iterator
from itertools import product

from crudsync.errors import CrudsyncError, InputError, UnavailableError

# The clients are optional, so their errors are known by the names of their classes.
_LOGIN_ERRORS = re.compile(r"Auth|Credential|PasswordRequired|Permission|RefreshError|SSO|Token")
_SETTINGS_ERRORS = re.compile(r"ProfileNotFound|ParamValidation")
_LOGIN_REPLIES = ("530", "Forbidden", "No authentication methods")
_CUT_SHORT_ERRORS = re.compile(r"Payload|Incomplete|ContentLength|RemoteProtocol")
_RETRY = "Trying again may work."
_UNKNOWN_OPTION = re.compile(r"unexpected keyword argument '(\w+)'")
_BLOCKED_SOCKET = 10013
"""WSAEACCES, from a firewall on Windows. Python raises it as PermissionError."""


def is_missing(error: Exception) -> bool:
    """Whether an error means that there is no such file."""
    if http_status(error) in (404, 410):
        return True
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        return False
    # Some clients report every failure as a missing file, with the real one as its cause.
    cause = error.__cause__
    if cause is None or isinstance(cause, FileNotFoundError | StopIteration):
        return True
    return http_status(cause) in (404, 410)


def is_unmet_condition(error: Exception) -> bool:
    """Whether a conditional write found a file there, or another version than it named."""
    return any(
        isinstance(cause, FileExistsError)
        or http_status(cause) == 412
        or getattr(cause, "error_code", None) == "BlobAlreadyExists"
        for cause in _causes(error)
    )


def translate_error(error: Exception, name: str, login_hint: str) -> CrudsyncError:
    """The error to show for a failure on the file or folder `name`."""
    causes = list(_causes(error))
    for cause in causes:
        if isinstance(cause, CrudsyncError):
            return type(cause)(cause.message, cause.hint)
        if isinstance(cause, ssl.SSLCertVerificationError):
            return InputError(
                f"The certificate of the server for {name} is not trusted.",
                "If it is your own authority's, name that authority's file in SSL_CERT_FILE.",
            )
        if _is_refusal(cause):
            return InputError(f"The store refused access to {name}.", login_hint)
        option = _UNKNOWN_OPTION.search(str(cause))
        if option and isinstance(cause, TypeError):
            return InputError(f"The store of {name} has no --storage-option {option[1]}.")
    if any(_CUT_SHORT_ERRORS.search(type(cause).__name__) for cause in causes):
        return cut_short_error(name)
    for cause in causes:
        if http_status(cause) in (400, 404) or _SETTINGS_ERRORS.search(type(cause).__name__):
            return _settings_error(cause, name, login_hint)
        reason = _network_reason(cause)
        if reason:
            return UnavailableError(f"{name} cannot be reached: {reason}.", _RETRY)
    if isinstance(error, ValueError | TypeError | FileNotFoundError) and not error.__cause__:
        return _settings_error(error, name, login_hint)
    kind = type(error.__cause__ or error).__name__
    return UnavailableError(f"The store failed on {name} ({kind}).", _RETRY)


def cut_short_error(name: str) -> UnavailableError:
    """The error for a download that ended early."""
    return UnavailableError(f"The download of {name} was cut short.", _RETRY)


def http_status(error: BaseException) -> int | None:
    """An error's HTTP status, wherever its client keeps it."""
    response = getattr(error, "response", None)
    if isinstance(response, dict):  # botocore
        status: int | None = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        return status
    for holder, attribute in product((error, response), ("status", "status_code", "code")):
        status = getattr(holder, attribute, None)
        if isinstance(status, int):
            return status
    return None


def _settings_error(error: BaseException, name: str, login_hint: str) -> InputError:
    status = http_status(error)
    kind = f"status {status}" if status else type(error).__name__
    return InputError(f"The settings for {name} are missing or wrong ({kind}).", login_hint)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _is_refusal(error: BaseException) -> bool:
    status = http_status(error) or 0
    if status == 429 or status >= 500 or _is_blocked(error):
        return False  # The login was never judged.
    return (
        status in (401, 403)
        or bool(_LOGIN_ERRORS.search(type(error).__name__))
        or str(error).startswith(_LOGIN_REPLIES)
    )


def _is_blocked(error: BaseException) -> bool:
    return getattr(error, "winerror", None) == _BLOCKED_SOCKET


def _network_reason(error: BaseException) -> str | None:
    """Goes by type, as an error's text and number differ from one system to the next."""
    status = http_status(error)
    if status:
        return f"the server answered with status {status}"
    if _is_blocked(error):
        return "this machine blocked the connection"
    if isinstance(error, socket.gaierror):
        return "its host name was not found"
    if isinstance(error, TimeoutError):
        return "the server did not answer in time"
    is_paramikos_refusal = type(error).__name__ == "NoValidConnectionsError"
    if isinstance(error, ConnectionRefusedError) or is_paramikos_refusal:
        return "connection refused"
    if isinstance(error, ConnectionError | EOFError):
        return "the connection was lost"
    return None
