"""From a URL to its store."""

import json
import logging
import pkgutil
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import fsspec

from crudsync.errors import InputError
from crudsync.libraries import import_library
from crudsync.process import warnings_hidden
from crudsync.sources.stores import urls
from crudsync.sources.stores.remote import Remote


class _Kind(NamedTuple):
    """What a scheme needs. Both modules are imported only when the scheme is used."""

    extra: str | None
    library: str
    store_class: str


_KINDS = {
    **dict.fromkeys(urls.AZURE, _Kind("azure", "adlfs", "azure:Azure")),
    **dict.fromkeys(urls.WEB, _Kind("http", "aiohttp", "web:Web")),
    **dict.fromkeys(("s3", "s3a"), _Kind("s3", "s3fs", "clouds:S3")),
    **dict.fromkeys(("gs", "gcs"), _Kind("gcs", "gcsfs", "clouds:Google")),
    **dict.fromkeys(("sftp", "ssh"), _Kind("sftp", "paramiko", "sftp:Sftp")),
    "ftp": _Kind(None, "ftplib", "ftp:Ftp"),
    "box": _Kind("box", "boxfs", "drives.box:Box"),
    "dropbox": _Kind("dropbox", "dropboxdrivefs", "drives.dropbox:Dropbox"),
    "gdrive": _Kind("gdrive", "gdrive_fsspec", "drives.google:GoogleDrive"),
    "msgd": _Kind("sharepoint", "msgraphfs", "drives.microsoft:MicrosoftDrive"),
}
_LOGGERS = (
    "aiobotocore",
    "adlfs",
    "azure",
    "dropbox",
    "fsspec",
    "gcsfs",
    "msgraphfs",
    "paramiko",
    "s3fs",
)
_ALWAYS_TEXT = re.compile(r"pass|secret|user")
_NUMBER = re.compile(r"port|.*(timeout|retries|size)|max_.*")

# Python prints the errors of a logger that has no handler, with their tracebacks and URLs.
for _logger in _LOGGERS:
    logging.getLogger(_logger).addHandler(logging.NullHandler())


def connect(
    url: str, options: Mapping[str, Any], stores: dict[urls.Root, Remote]
) -> tuple[Remote, str]:
    """The store and the path in it. Sources with one root share one of the `stores`."""
    root, path = urls.split(url)
    store_class = _store_class(root.scheme)
    if root.scheme in urls.WEB:
        from crudsync.sources.stores.web import path_with_query

        path = path_with_query(path, root.query)
        root = replace(root, query="")
    elif root.query and root.scheme not in urls.AZURE:
        raise InputError(
            f"{root.scheme}:// URLs take no query.",
            "Give settings with --storage-option KEY=VALUE.",
        )
    if root not in stores:
        settings = {key: _parse_option(key, value) for key, value in options.items()}
        stores[root] = store_class(root, settings)
    return stores[root], path


def _store_class(scheme: str) -> type[Remote]:
    """The store for a URL's scheme, provided that its package is installed."""
    kind = _KINDS.get(scheme)
    if kind is None:
        _check_installed(scheme)
        return Remote
    # Some clients print notices for their own developers when they are imported.
    with warnings_hidden():
        import_library(kind.library, f"Reading from {scheme}://", kind.extra)
    store_class: type[Remote] = pkgutil.resolve_name(f"crudsync.sources.stores.{kind.store_class}")
    return store_class


def _check_installed(scheme: str) -> None:
    try:
        fsspec.get_filesystem_class(scheme)
    except ImportError as error:
        raise InputError(f"The package for {scheme}:// is not installed.", f"{error}.") from None
    except ValueError:
        raise InputError(
            f"No store is known by the name {scheme}://.", "Install its fsspec package."
        ) from None


def _parse_option(key: str, value: object) -> object:
    """Turn a storage option's text into the flag, number or JSON that the client expects."""
    if not isinstance(value, str) or _ALWAYS_TEXT.search(key):
        return value
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    if not (value.startswith("{") or _NUMBER.fullmatch(key)):
        return value
    try:
        return json.loads(value)
    except ValueError:
        wanted = "JSON" if value.startswith("{") else "a number"
    # Raised out here, so that the JSON error, which holds the value, is not chained to it.
    raise InputError(f"--storage-option {key} is not {wanted}.")
