"""Work that goes on beside the caller."""

import gc
import weakref

import pytest

from crudsync.background import Background


@pytest.mark.parametrize("worth_a_thread", [False, True])
def test_its_value_is_freed_without_the_collector(worth_a_thread):
    gc.disable()  # As on the command line.
    try:
        value = weakref.ref(Background(set, worth_a_thread).result())
        assert value() is None
    finally:
        gc.enable()
