"""Azure Blob Storage. adlfs logs in, and Azure's own client does the rest.

adlfs parses every path as a URL, which changes a name with a ?, a # or a tab in it. To list a
folder, it also lists every other folder whose name starts the same.
"""

import asyncio
import threading
from collections.abc import Mapping
from functools import cache
from typing import Any, override

from azure.core import MatchConditions
from azure.core.exceptions import ResourceNotFoundError
from azure.storage.blob import BlobProperties
from fsspec.asyn import sync

from crudsync.errors import InputError
from crudsync.sources.stores.clouds import ObjectStore
from crudsync.sources.stores.remote import Client, Info

_TIMEOUTS = ("timeout", "connection_timeout", "read_timeout")


class Azure(ObjectStore):
    """A container of Azure Blob Storage."""

    login_hint = (
        "Check AZURE_STORAGE_CONNECTION_STRING, or give --storage-option account_name=NAME "
        "with account_key or sas_token."
    )

    @override
    def _connect(self) -> Client:
        settings = {"loop": _event_loop(), **self._settings}
        if self.root.query:
            settings["sas_token"] = self.root.query
        url = f"{self.root}/"
        if "account_name" in settings:
            url = f"{self.root.scheme}://"  # The option overrules the URL's account.
        try:
            return _BlobClient(self._open(url, settings), settings)
        except ValueError:
            raise InputError(
                f"No usable account is set for {self.root}.", self.login_hint
            ) from None

    @override
    def _upload_new(self, client: Client, path: str, data: bytes) -> None:
        client.upload_new(path, data)

    @override
    def _delete(self, client: Client, path: str, fingerprint: str) -> None:
        client.delete(path, fingerprint)


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """At exit, fsspec may stop its own loop before adlfs has closed, which prints a traceback."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


class _BlobClient:
    def __init__(self, adlfs: Client, settings: Mapping[str, Any]) -> None:
        self._adlfs = adlfs
        self._timeouts = {key: settings[key] for key in _TIMEOUTS if key in settings}

    def info(self, path: str) -> Info:
        """Describe a blob, a folder or a container."""
        if "/" not in path:
            return dict(self._adlfs.info(path))
        return dict(sync(self._adlfs.loop, self._describe, path))

    def ls(self, path: str, detail: bool = True) -> list[Info]:
        """Describe what a folder or a container holds."""
        if not path:
            return list(self._adlfs.ls("", detail=True))
        return list(sync(self._adlfs.loop, self._list, path))

    def cat_file(self, path: str) -> bytes:
        """Download a blob."""
        data: bytes = sync(self._adlfs.loop, self._download, path)
        return data

    def upload_new(self, path: str, data: bytes) -> None:
        """Upload a blob, unless there is one of that name."""
        container, name = self._split(path)
        sync(self._adlfs.loop, container.upload_blob, name, data, overwrite=False)

    def delete(self, path: str, etag: str) -> None:
        """Delete a blob, if it still has this ETag."""
        container, name = self._split(path)
        unchanged = {"etag": f'"{etag}"', "match_condition": MatchConditions.IfNotModified}
        sync(self._adlfs.loop, container.delete_blob, name, **unchanged)

    def _split(self, path: str) -> tuple[Client, str]:
        """The client of a path's container, and the name in that container."""
        container, _, name = path.partition("/")
        return self._adlfs.service_client.get_container_client(container), name

    async def _describe(self, path: str) -> Info:
        container, name = self._split(path)
        try:
            return _info(path, await container.get_blob_client(name).get_blob_properties())
        except ResourceNotFoundError:
            async for _ in container.list_blobs(f"{name}/", results_per_page=1):
                return {"type": "directory"}
            raise

    async def _list(self, path: str) -> list[Info]:
        container, name = self._split(path)
        prefix = f"{name}/" if name else ""
        top = container.container_name
        blobs = container.walk_blobs(prefix, include=["metadata"])
        return [_info(f"{top}/{blob.name}", blob) async for blob in blobs]

    async def _download(self, path: str) -> bytes:
        container, name = self._split(path)
        download = await container.download_blob(
            name, max_concurrency=self._adlfs.max_concurrency, **self._timeouts
        )
        data: bytes = await download.readall()
        return data


def _info(path: str, blob: object) -> Info:
    if not isinstance(blob, BlobProperties) or _is_folder_marker(blob):
        return {"name": path, "type": "directory"}
    return {
        "name": path,
        "type": "file",
        "size": blob.size,
        "mtime": blob.last_modified,
        "etag": blob.etag,
        "contentEncoding": blob.content_settings.content_encoding,
    }


def _is_folder_marker(blob: BlobProperties) -> bool:
    """Data Lake Storage and Hadoop keep an empty blob for each folder, and adlfs once did."""
    metadata = {key.lower(): value for key, value in (blob.metadata or {}).items()}
    return "true" in (metadata.get("hdi_isfolder"), metadata.get("is_directory"))
