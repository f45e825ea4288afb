"""The sources other than pools and schedds. A new one adds one line here."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from condorscope.collect.freshness import Source
from condorscope.collect.hosts.watch import HostWatch
from condorscope.collect.polling import SourcePoller
from condorscope.model.hosts import HostReading
from condorscope.runtime.loop import Loop


class ExtraWatch(Protocol):
    """Reads one source in its loops, and calls the function that it was made with after each."""

    @property
    def source(self) -> Source[Any] | None:
        """Its last reading or failure, or None where the settings do not turn it on."""

    @property
    def loops(self) -> Sequence[Loop]: ...


# By the class of its readings, which is what `Snapshot.source_of` takes. That class's `SOURCE_NAME`
# is the name under which the source's state is shown.
EXTRA_WATCHES: dict[type, Callable[[SourcePoller, Callable[[], None]], ExtraWatch]] = {
    HostReading: HostWatch,
}
