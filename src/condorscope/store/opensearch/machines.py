"""Keeps machines' ads in OpenSearch, with a document for each version."""

from collections.abc import Sequence

import pyarrow as pa

from condorscope.opensearch_client.documents import BulkAction, Json, as_table, document_id
from condorscope.store.machines import MachineAd, MachineStore
from condorscope.store.opensearch.database import OpenSearchDatabase
from condorscope.store.opensearch.filters import all_of, bounded, equal, one_of
from condorscope.store.sql import machines
from condorscope.store.sql.session import scratch_session

SITE = "site"
_VERSIONS = pa.schema(
    {"pool": "string", "machine": "string", "since": "float64", "until": "float64"}
    | {"site": "string", "glidein": "bool", "cores": "float64", "ad": "string"}
)
_LATEST = equal("latest", True)


def _key(version: Json) -> str:
    return document_id(version["pool"], version["machine"], float(version["since"]))


class OpenSearchMachines(MachineStore):
    """Implements `MachineStore` on the index of machines. Their sites are in the state index."""

    def __init__(self, database: OpenSearchDatabase) -> None:
        self._database, self._client, self._state = database, database.client, database.state
        self._index = database.indices.machines

    def sites(self, names: Sequence[str]) -> dict[str, str]:
        self._database.ready()
        return self._state.some(SITE, names)

    def action_for(self, version: Json) -> BulkAction:
        return BulkAction("index", self._index, _key(version), version)

    def record(self, now: float, seen: Sequence[MachineAd]) -> None:
        with self._database.writing():
            self._record(now, seen)

    def _record(self, now: float, seen: Sequence[MachineAd]) -> None:
        named = all_of(_LATEST, one_of("machine", (machine.machine for machine in seen)))
        stored = sorted(self._client.documents(self._index, named), key=lambda v: v["since"])
        latest = {(version["pool"], version["machine"]): version for version in stored}
        writes, superseded = [], []
        for machine in seen:
            old, new = latest.get(machine[:2]), machine._asdict()
            if old and all(old.get(name) == new[name] for name in ("site", "cores", "ad")):
                writes.append(self.action_for(old | {"until": now}))
                continue
            writes.append(self.action_for(new | {"since": now, "until": now, "latest": True}))
            if machine.site is not None:
                writes.append(self._state.action_for(SITE, machine.machine, machine.site))
            if old and old["since"] != now:
                superseded.append(self.action_for(old | {"latest": False}))
        self._client.write(writes)
        self._client.write(superseded)

    def _table(self, query: Json) -> pa.Table:
        return as_table(self._database.ready().documents(self._index, query), _VERSIONS)

    def latest(self, seen_since: float) -> pa.Table:
        with scratch_session() as session:
            session.register(
                machine_ads=self._table(all_of(_LATEST, bounded("until", gte=seen_since)))
            )
            return machines.latest(session, seen_since)

    def as_of(self, at: float, seen_since: float) -> pa.Table:
        query = all_of(bounded("since", lte=at), bounded("until", gte=seen_since))
        versions = self._database.ready().documents(self._index, query, {"excludes": ["ad"]})
        with scratch_session() as session:
            session.register(machine_ads=as_table(versions, _VERSIONS))
            return machines.as_of(session, at, seen_since)

    def versions(self, machine: str) -> pa.Table:
        return self._table(equal("machine", machine)).sort_by([("since", "descending")])

    def thin(self, now: float, keep_seconds: float | None) -> None:
        """Deletes the old versions that the embedded store would delete."""
        old = bounded("until", lt=now - min(machines.IN_FULL_SECONDS, keep_seconds or now))
        versions = self._client.documents(self._index, old, {"excludes": ["ad"]})
        with scratch_session() as session:
            session.run(
                "CREATE TEMP TABLE machine_ads AS FROM old", old=as_table(versions, _VERSIONS)
            )
            machines.thin(session, now, keep_seconds)
            kept = set(map(_key, session.table("FROM machine_ads").to_pylist()))
        gone = set(map(_key, versions)) - kept
        self._client.write([BulkAction("delete", self._index, key) for key in gone])
