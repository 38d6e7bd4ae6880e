"""Stores of buckets, and what is particular to Amazon S3 and Google Cloud Storage."""

from abc import abstractmethod
from pathlib import PurePosixPath
from typing import override

from crudsync.errors import InputError
from crudsync.sources.stores.patterns import has_wildcard
from crudsync.sources.stores.remote import Client, Remote
from crudsync.sources.stores.store import ChangedError, Entry, NameTakenError


class ObjectStore(Remote):
    """A store of buckets, where a folder is only the start of its files' names."""

    can_move = True

    @override
    def lookup_source(self, path: str) -> Entry | None:
        # A login that may list a bucket is often not allowed to ask about the bucket itself.
        # And "in/" is the folder, even if there is also a file called "in".
        if not path or (path.endswith("/") and not has_wildcard(path)):
            return Entry(path, is_folder=True)
        return super().lookup_source(path)

    @override
    def may_be_empty_folder(self, path: str) -> bool:
        return path.endswith("/") or not PurePosixPath(path).suffix

    @override
    def check_root(self, path: str) -> None:
        bucket = self._client_path("")
        try:
            # gcsfs calls an empty bucket missing if the login may only list it.
            is_missing = (
                self.lookup("") is None
                and self._request("", lambda client: client.ls(bucket)) is None
            )
        except InputError:
            return  # The login may read a folder, and not the whole bucket.
        if is_missing:
            raise InputError(f"There is no bucket or container called {self.root}.")

    # Both look first, as a store that is only like one of the three may ignore a condition.

    @override
    def create(self, path: str, data: bytes) -> None:
        if self.lookup(path):
            raise NameTakenError
        if not self._write(path, lambda client, name: self._upload_new(client, name, data)):
            raise NameTakenError

    @override
    def remove(self, file: Entry) -> None:
        now, version = self.lookup(file.path), file.fingerprint
        if now is None:
            return
        if not version or now.fingerprint != version:
            raise ChangedError(self.name(file.path))
        if not self._write(file.path, lambda client, name: self._delete(client, name, version)):
            raise ChangedError(self.name(file.path))

    @abstractmethod
    def _upload_new(self, client: Client, path: str, data: bytes) -> None:
        """Uploads a file, on the condition that there is none of its name."""

    @abstractmethod
    def _delete(self, client: Client, path: str, fingerprint: str) -> None:
        """Deletes a file, on the condition that it is still this version."""


class S3(ObjectStore):
    """Amazon S3 and stores like it, through s3fs."""

    login_hint = (
        "Check AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
        "or give --storage-option key=... and secret=..."
    )

    @override
    def _upload_new(self, client: Client, path: str, data: bytes) -> None:
        bucket, _, key = path.partition("/")
        client.call_s3("put_object", Bucket=bucket, Key=key, Body=data, IfNoneMatch="*")

    @override
    def _delete(self, client: Client, path: str, fingerprint: str) -> None:
        bucket, _, key = path.partition("/")
        client.call_s3("delete_object", Bucket=bucket, Key=key, IfMatch=f'"{fingerprint}"')


class Google(ObjectStore):
    """Google Cloud Storage, through gcsfs."""

    login_hint = "Check GOOGLE_APPLICATION_CREDENTIALS, or give --storage-option token=KEY_FILE."

    @override
    def _upload_new(self, client: Client, path: str, data: bytes) -> None:
        client.pipe_file(path, data, mode="create")

    @override
    def _delete(self, client: Client, path: str, fingerprint: str) -> None:
        bucket, _, key = path.partition("/")
        client.call("DELETE", "b/{}/o/{}", bucket, key, ifGenerationMatch=fingerprint)
