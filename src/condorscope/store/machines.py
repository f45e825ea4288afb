"""The past ads of machines: one version for each period in which a machine's ad did not change."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import pyarrow as pa


class MachineAd(NamedTuple):
    """What one machine advertises at present."""

    pool: str
    machine: str
    site: str | None
    glidein: bool
    cores: float | None
    # In the long format.
    ad: str


class MachineStore(Protocol):
    """Keeps machines' ads, so that a machine can be shown after it has left the pool."""

    def record(self, now: float, seen: Sequence[MachineAd]) -> None:
        """Extends each machine's latest version to `now`, or starts one if its ad has changed."""

    def latest(self, seen_since: float) -> pa.Table:
        """Returns the latest version of each machine that was seen since a time."""

    def as_of(self, at: float, seen_since: float) -> pa.Table:
        """Returns what `latest` would have at a time in the past, without the column `ad`."""

    def versions(self, machine: str) -> pa.Table:
        """Returns every stored version of a machine's ad, the newest first."""

    def sites(self, names: Sequence[str]) -> dict[str, str]:
        """Returns the last known site of each of these machines that had one."""
