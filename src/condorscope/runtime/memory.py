"""Keeps Python's and the C library's handling of memory from wasting time or space."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_M_ARENA_MAX = -8
# Arrow's own allocator would keep what a large answer once needed. Set before Arrow is imported.
PLAIN_ALLOCATOR = {"ARROW_DEFAULT_MEMORY_POOL": "system"}


@contextmanager
def without_collection() -> Iterator[None]:
    """For making very many small objects and no cycles, which the collector would scan in vain."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def collect_seldom() -> None:
    gc.set_threshold(50_000)


def _of_c_library(name: str) -> Callable[..., int] | None:
    import ctypes  # Late, so that `gpu` starts fast.

    return getattr(ctypes.CDLL(None), name, None)


def return_freed_memory() -> None:
    """glibc keeps what is freed in the middle of its heaps."""
    if trim := _of_c_library("malloc_trim"):
        trim(0)


def limit_heaps(most: int) -> None:
    """By default each thread gets its own, and none can use what another has freed."""
    if option := _of_c_library("mallopt"):
        option(_M_ARENA_MAX, most)
