"""The machines that should be there: those in the node list, and those seen before."""

import logging
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from condorscope.collect.snapshot import ExpectedMachine, ExpectedMachines, PoolState
from condorscope.model.errors import StoreError
from condorscope.model.tables import rows_of, where
from condorscope.model.units.times import DAY
from condorscope.settings.sections.machines import MachineSettings
from condorscope.sources.files.node_list import (
    MAINTENANCE,
    RETIRED,
    ListedNode,
    expand,
    read_node_list,
)
from condorscope.store.store import Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Names:
    """Finds a machine by its short name, and a short-named one by its full name."""

    by_label: Mapping[str, list[str]]

    @classmethod
    def of(cls, names: Iterable[str]) -> "_Names":
        by_label: dict[str, list[str]] = {}
        for name in names:
            by_label.setdefault(name.partition(".")[0], []).append(name)
        return cls(by_label)

    def matching(self, listed: str) -> list[str]:
        alike = self.by_label.get(listed.partition(".")[0], [])
        return [name for name in alike if name == listed or "." not in name or "." not in listed]


class MachineRoster:
    """Remembers the machines that were seen or listed, so that one can be missed."""

    def __init__(self, settings: MachineSettings, store: Store | None) -> None:
        self._settings = settings
        self._seen: dict[str, ExpectedMachine] = {}
        self._listed: list[ListedNode] = []
        self._problems: tuple[str, ...] = ()
        self._list_stamp: object = ()
        self._serials: dict[str, int] = {}
        self._expectation: ExpectedMachines | None = None
        with suppress(StoreError):
            since = time.time() - settings.forget_after_days * DAY
            known = rows_of(store.machines.latest(since).sort_by("until")) if store else []
            for row in known:
                if not row["glidein"]:
                    self._see(row["machine"], row["pool"], row["site"], row["cores"], row["until"])

    def _see(
        self, name: str, pool: str, site: str | None, cores: float | None, when: float | None
    ) -> None:
        self._seen[name] = ExpectedMachine(name, pool, site, cores, last_seen=when)

    def update(self, pools: Iterable[PoolState]) -> ExpectedMachines:
        """Takes in the pools' slots. It returns the same object while nothing has changed."""
        changed, watched = self._read_list(), set()
        for pool in pools:
            watched.add(pool.name)
            reading = pool.ads.last
            if reading is None or reading.value.slots is None:
                continue
            if self._serials.get(pool.name) != reading.serial:
                self._serials[pool.name], changed = reading.serial, True
                slots = where(reading.value.slots, glidein=False, malformed=False)
                sums = slots.group_by("machine", use_threads=False).aggregate(
                    [("capacity_cores", "sum"), ("site", "max"), ("heard_at", "max")]
                )
                for row in rows_of(sums):
                    known = self._seen.get(row["machine"])
                    cores = row["capacity_cores_sum"] or (known.cores if known else None)
                    self._see(
                        row["machine"], pool.name, row["site_max"], cores, row["heard_at_max"]
                    )
        if changed or self._expectation is None:
            self._expectation = ExpectedMachines(self._machines(watched), self._problems)
        return self._expectation

    def _read_list(self) -> bool:
        path, stamp = self._settings.list, None
        with suppress(OSError):
            stamp = path and (path.stat().st_mtime_ns, path.stat().st_size)
        if stamp == self._list_stamp:
            return False
        self._list_stamp = stamp
        self._listed, problems = read_node_list(path) if path else ([], [])
        self._problems = tuple(map(str, problems))
        for problem in self._problems[:10]:
            log.warning("%s", problem)
        return True

    def _machines(self, pools: set[str]) -> dict[str, ExpectedMachine]:
        newest = max((machine.last_seen or 0 for machine in self._seen.values()), default=0)
        oldest = newest - self._settings.forget_after_days * DAY
        self._seen = {n: m for n, m in self._seen.items() if (m.last_seen or newest) >= oldest}
        machines = {name: m for name, m in self._seen.items() if m.pool in pools}
        names = _Names.of(machines)
        for node in self._listed:
            for name in names.matching(node.name) or [node.name]:
                known = machines.get(name, ExpectedMachine(name))
                machines[name] = replace(known, cores=node.cores or known.cores, mark=node.mark)
        names = _Names.of(machines)
        for mark in (MAINTENANCE, RETIRED):
            for pattern in getattr(self._settings, mark):
                for name in (n for listed in expand(pattern) for n in names.matching(listed)):
                    machines[name] = replace(machines[name], mark=mark)
        return machines
