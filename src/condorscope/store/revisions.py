"""Tells readers when the stored jobs may have changed, for the caches that they keep."""

import threading
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager


class Revisions:
    """A number for each schedd that rises whenever its stored jobs may have changed."""

    def __init__(self) -> None:
        self._lock, self._of_all = threading.Lock(), 0
        self._of_schedd: Counter[str | None] = Counter()
        self._being_written: Counter[str | None] = Counter()

    def of(self, schedds: Iterable[str | None]) -> int:
        """The revision of these schedds. During a write it is new each time that it is asked."""
        with self._lock:
            names = list(schedds)
            self._of_schedd.update(name for name in names if self._being_written[name])
            return self._of_all + sum(self._of_schedd[name] for name in names)

    def raise_all(self) -> None:
        with self._lock:
            self._of_all += 1

    @contextmanager
    def writing(self, schedds: Collection[str | None]) -> Iterator[None]:
        """Surrounds a write, whose jobs readers can see at any moment before it returns."""
        with self._lock:
            self._being_written.update(schedds)
        try:
            yield
        finally:
            with self._lock:
                self._being_written.subtract(schedds)
                self._of_schedd.update(schedds)
