"""Settings of the interpreter and the allocator that suit a daemon."""

import ctypes
import gc
import platform
import sys
from asyncio.sslproto import SSLProtocol
from collections.abc import Iterator
from contextlib import contextmanager

_M_ARENA_MAX = -8  # from glibc's malloc.h


def tune_process() -> None:
    """Before any thread is started."""
    # SQLite gives up the interpreter lock at every statement, and by default would then wait 5 ms
    # to get it back from a busy event loop, with acknowledgements queued behind it.
    sys.setswitchinterval(0.002)
    # A list of pods is some 50,000 objects, and by default every 700 would start a collection.
    gc.set_threshold(50_000, 2, 5)
    # Each TLS connection holds a buffer, by default of 256 KiB, and a storm opens a hundred.
    SSLProtocol.max_size = 32 * 1024
    if platform.libc_ver()[0] == "glibc":
        # Or each thread keeps a heap of its own, as large as the most that it ever needed.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


@contextmanager
def lasting() -> Iterator[None]:
    """Around the making of what stays. Each collection that walked it would stall every request."""
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()
