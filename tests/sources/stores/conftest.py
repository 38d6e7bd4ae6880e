"""The `store` fixture starts the server that a test names, once for each module."""

import asyncio
import contextlib
import functools
import time
import uuid

import drive_servers
import pytest
import store_servers


@pytest.fixture(scope="module")
def loopback_only(tmp_path_factory):
    """The clients get no real credentials, proxy, metadata service or telemetry."""
    with pytest.MonkeyPatch.context() as patch:
        store_servers.keep_to_loopback(patch, tmp_path_factory.mktemp("home"))
        # The cloud clients wait for up to a minute between their retries.
        sleep = asyncio.sleep
        patch.setattr(
            asyncio, "sleep", lambda seconds, result=None: sleep(min(seconds, 0.001), result)
        )
        block = time.sleep
        patch.setattr(time, "sleep", lambda seconds: block(min(seconds, 0.001)))
        yield


@pytest.fixture(scope="module")
def started(tmp_path_factory, loopback_only):
    with contextlib.ExitStack() as cleanup:

        @functools.cache
        def start(name):
            server = getattr(store_servers, name, None) or getattr(drive_servers, name)
            return server(tmp_path_factory.mktemp(name), cleanup)

        yield start


@pytest.fixture
def store(request, started):
    return started(request.param)


@pytest.fixture
def folder():
    return f"in-{uuid.uuid4().hex[:8]}"
