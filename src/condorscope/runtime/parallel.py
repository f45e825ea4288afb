"""Waits for several slow calls at once."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def side_by_side(function: Callable[[T], R], items: Iterable[T], at_once: int = 8) -> list[R]:
    """Calls a function for each item on threads, and returns the results in the items' order."""
    with ThreadPoolExecutor(at_once) as threads:
        return list(threads.map(function, items))


def both(first: Callable[[], T], second: Callable[[], R]) -> tuple[T, R]:
    """Calls two functions at the same time, and returns their results."""
    with ThreadPoolExecutor(1) as beside:
        other = beside.submit(second)
        return first(), other.result()
