"""Keeps Python's and the C library's handling of memory from wasting time or space."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -2, -3, -8
_LARGE_BLOCK_BYTES, _LARGEST_THRESHOLD_BYTES = 1 << 20, 32 << 20
# Arrow's own allocator would keep what a large answer once needed. Set before Arrow is imported.
PLAIN_ALLOCATOR = {"ARROW_DEFAULT_MEMORY_POOL": "system"}


@contextmanager
def without_collection() -> Iterator[None]:
    """Pauses the garbage collector, for code that makes very many objects and no cycles."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def collect_seldom() -> None:
    """Makes the garbage collector run after 50,000 new objects, in place of Python's default."""
    gc.set_threshold(50_000)


def _c_function(name: str) -> Callable[..., int] | None:
    import ctypes  # Late, so that `gpu` starts fast.

    return getattr(ctypes.CDLL(None), name, None)


def return_freed_memory() -> None:
    """Has glibc give freed memory back to the system, which by itself it often does not."""
    if trim := _c_function("malloc_trim"):
        trim(0)


def limit_heaps(most: int) -> None:
    """Caps glibc's arenas, and keeps large blocks out of them.

    By default threads get their own, and cannot reuse each other's. Blocks of up to 32 MB would
    come to lie there, and leave holes that the process keeps.
    """
    if option := _c_function("mallopt"):
        option(_M_ARENA_MAX, most)
        option(_M_MMAP_THRESHOLD, _LARGE_BLOCK_BYTES)


def keep_freed_memory() -> None:
    """Has glibc reuse large blocks. An import would spend an eighth of its time on mapping them."""
    if option := _c_function("mallopt"):
        option(_M_MMAP_THRESHOLD, _LARGEST_THRESHOLD_BYTES)
        option(_M_TRIM_THRESHOLD, 16 * _LARGEST_THRESHOLD_BYTES)
        option(_M_TOP_PAD, 2 * _LARGEST_THRESHOLD_BYTES)


class _NoPandas:
    """An import hook. Arrow takes the usual `sys.modules[name] = None` for the module itself."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name, name=name)


def do_without_pandas() -> None:
    """Keeps Arrow and DuckDB from importing pandas, which they do wherever it is installed."""
    sys.meta_path.insert(0, _NoPandas())
