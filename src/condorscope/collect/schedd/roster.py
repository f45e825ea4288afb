"""Which schedds are expected, and where each one is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from condorscope.model.address import parse_address
from condorscope.model.daemons import Daemon
from condorscope.sources.htcondor.pool_access import ScheddAddress


@dataclass
class ScheddSighting:
    """A schedd's ad, as one pool last listed it."""

    daemon: Daemon
    # When the pool first answered without it.
    missing_since: float | None = None


@dataclass(eq=False)
class ExpectedSchedd:
    """A schedd that should answer. `listed` says that the settings name it."""

    name: str
    listed: bool = False
    sightings: dict[str, ScheddSighting] = field(default_factory=dict)
    address: ScheddAddress | None = None


@dataclass(frozen=True)
class RememberedSchedd:
    """An expected schedd as it is stored. It has no address, which another may have taken since."""

    name: str
    pools: tuple[str, ...]
    # The date since which no pool has listed it.
    unlisted_since: float | None


def _endpoint(address: str | None) -> object:
    parsed = parse_address(address or "")
    return parsed.endpoint if parsed else address


class ScheddRoster:
    """One entry a schedd, however many pools list it. Namesakes at two addresses are two."""

    def __init__(
        self, pools: Sequence[str], listed: Sequence[str] | None, forget_after: float
    ) -> None:
        self._pools = pools
        self._listed = None if listed is None else {name.lower(): name for name in listed}
        self._forget_after = forget_after
        self.entries = [ExpectedSchedd(name, listed=True) for name in (self._listed or {}).values()]

    def pools_of(self, entry: ExpectedSchedd) -> tuple[str, ...]:
        return tuple(pool for pool in self._pools if pool in entry.sightings) or tuple(self._pools)

    def remembered(self, date_of: Callable[[float], float]) -> list[RememberedSchedd]:
        """What `restore` needs after a restart. `date_of` turns a clock's time into a date."""
        found = []
        for entry in self.entries:
            if times := [sighting.missing_since for sighting in entry.sightings.values()]:
                since = None if None in times else date_of(max(t or 0 for t in times))
                found.append(RememberedSchedd(entry.name, self.pools_of(entry), since))
        return found

    def restore(self, schedd: RememberedSchedd, missing_since: float | None) -> None:
        """Expects a schedd that was known before a restart, unless a pool has listed it since."""
        namesakes = (e for e in self.entries if e.name.lower() == schedd.name.lower())
        if not any(pool in entry.sightings for entry in namesakes for pool in schedd.pools):
            daemon = Daemon(schedd.name, None, None, None, None, None)
            sightings = {pool: ScheddSighting(daemon, missing_since) for pool in schedd.pools}
            self.entries.append(ExpectedSchedd(schedd.name, sightings=sightings))

    def update(self, pool: str, advertised: Sequence[Daemon], now: float) -> None:
        """Takes in the schedds that one pool lists now."""
        seen = set()
        for daemon in sorted(advertised, key=lambda daemon: daemon.heard_at or 0):
            if self._listed is None or daemon.name.lower() in self._listed:
                entry = self._entry_for(pool, daemon)
                entry.name, entry.sightings[pool] = daemon.name, ScheddSighting(daemon)
                seen.add(entry)
        for entry in self.entries:
            sighting = entry.sightings.get(pool)
            if sighting and entry not in seen and sighting.missing_since is None:
                sighting.missing_since = now
        self._join_twins()
        self._locate()

    def forget(self, pool: str, now: float, answering: set[ExpectedSchedd]) -> None:
        """Drops the schedds that a pool has not listed for long. The pool must be answering."""
        for entry in list(self.entries):
            since = entry.sightings[pool].missing_since if pool in entry.sightings else None
            if since is None or now - since < self._forget_after:
                continue
            if len(entry.sightings) > 1:
                del entry.sightings[pool]
            elif not entry.listed and entry not in answering:
                self.entries.remove(entry)

    def _entry_for(self, pool: str, daemon: Daemon) -> ExpectedSchedd:
        namesakes = [entry for entry in self.entries if entry.name.lower() == daemon.name.lower()]
        for entry in namesakes:
            if pool in entry.sightings or not entry.sightings:
                return entry
        self.entries.append(ExpectedSchedd(daemon.name, listed=self._listed is not None))
        return self.entries[-1]

    def _join_twins(self) -> None:
        first_at: dict[object, ExpectedSchedd] = {}
        for entry in list(self.entries):
            for sighting in [s for s in entry.sightings.values() if s.daemon.address]:
                key = entry.name.lower(), _endpoint(sighting.daemon.address)
                if (twin := first_at.setdefault(key, entry)) is not entry:
                    twin.sightings |= entry.sightings
                    self.entries.remove(entry)
                    break

    def _locate(self) -> None:
        def recency(sighting: ScheddSighting) -> tuple[bool, float, float]:
            daemon = sighting.daemon
            return sighting.missing_since is None, daemon.started_at or 0, daemon.heard_at or 0

        best = {e: max(e.sightings.values(), key=recency) for e in self.entries if e.sightings}
        taken = set()
        # A schedd that was renamed, or whose port another took, must not be read as two.
        for entry in sorted(best, key=lambda entry: recency(best[entry]), reverse=True):
            daemon = best[entry].daemon
            entry.address = None
            if daemon.address and _endpoint(daemon.address) not in taken:
                taken.add(_endpoint(daemon.address))
                pool = self.pools_of(entry)[0]
                entry.address = ScheddAddress(entry.name, daemon.address, daemon.version, pool)
