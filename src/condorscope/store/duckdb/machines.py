"""Keeps machines' ads in the embedded store."""

from collections.abc import Sequence

import pyarrow as pa

from condorscope.model.rows import to_table
from condorscope.store.duckdb.database import Database
from condorscope.store.machines import MachineAd, MachineStore
from condorscope.store.sql import machines
from condorscope.store.sql.machines import LATEST
from condorscope.store.sql.session import Session


class DuckDbMachines(MachineStore):
    """Implements `MachineStore` on the tables `machine_ads` and `machine_sites`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def record(self, now: float, seen: Sequence[MachineAd]) -> None:
        with self._database.writing() as session:
            _record(session, now, seen)

    def latest(self, seen_since: float) -> pa.Table:
        with self._database.reading() as session:
            return machines.latest(session, seen_since)

    def as_of(self, at: float, seen_since: float) -> pa.Table:
        with self._database.reading() as session:
            return machines.as_of(session, at, seen_since)

    def versions(self, machine: str) -> pa.Table:
        with self._database.reading() as session:
            return session.table(
                "FROM machine_ads WHERE machine = ? ORDER BY since DESC", [machine]
            )

    def sites(self, names: Sequence[str]) -> dict[str, str]:
        with self._database.reading() as session:
            named = "FROM machine_sites WHERE machine IN (SELECT unnest(?))"
            return dict(session.rows(named, [list(names)]))


def _record(session: Session, now: float, seen: Sequence[MachineAd]) -> None:
    unchanged = session.table(
        f"""SELECT latest.id, pool, machine FROM (SELECT rowid AS id, * FROM machine_ads {LATEST})
            AS latest JOIN seen USING (pool, machine, ad)
            WHERE (latest.site, latest.cores) IS NOT DISTINCT FROM (seen.site, seen.cores)""",
        seen=to_table(MachineAd, seen),
    )
    update = "UPDATE machine_ads SET until = ? WHERE rowid IN (SELECT id FROM unchanged)"
    session.run(update, [now], unchanged=unchanged)
    session.run(
        "INSERT INTO machine_ads BY NAME SELECT seen.*, $1 AS since, $1 AS until "
        "FROM seen ANTI JOIN unchanged USING (pool, machine)",
        [now],
    )
    session.run(
        """MERGE INTO machine_sites known
           USING (SELECT machine, max(site) AS site FROM seen WHERE site NOT NULL GROUP BY ALL) now
           USING (machine)
           WHEN MATCHED AND known.site != now.site THEN UPDATE SET site = now.site
           WHEN NOT MATCHED THEN INSERT"""
    )
