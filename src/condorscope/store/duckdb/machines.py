"""What machines said of themselves: a row for each stretch of time in which it did not change."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from condorscope.model.rows import to_table
from condorscope.model.units.times import DAY
from condorscope.store.duckdb.database import Session

IN_FULL_SECONDS = 30 * DAY
_LATEST = "QUALIFY row_number() OVER (PARTITION BY pool, machine ORDER BY since DESC) = 1"


class MachineAd(NamedTuple):
    pool: str
    machine: str
    site: str | None
    glidein: bool
    cores: float | None
    # In the long format.
    ad: str


def record(session: Session, now: float, seen: Sequence[MachineAd]) -> None:
    unchanged = session.table(
        f"""SELECT latest.id, pool, machine FROM (SELECT rowid AS id, * FROM machine_ads {_LATEST})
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


def sites(session: Session, names: Sequence[str]) -> dict[str, str]:
    return dict(
        session.rows("FROM machine_sites WHERE machine IN (SELECT unnest(?))", [list(names)])
    )


def latest(session: Session, seen_since: float) -> pa.Table:
    return session.table(f"FROM machine_ads WHERE until >= ? {_LATEST}", [seen_since])


def versions(session: Session, machine: str) -> pa.Table:
    return session.table("FROM machine_ads WHERE machine = ? ORDER BY since DESC", [machine])


def thin(session: Session, now: float, keep_seconds: float | None) -> None:
    """Past a month, a machine keeps its last ad of each day, and a glidein none."""
    if keep_seconds:
        session.run("DELETE FROM machine_ads WHERE until < ?", [now - keep_seconds])
    session.run(
        f"""DELETE FROM machine_ads WHERE until < $1 AND (glidein OR rowid IN (
            SELECT rowid FROM machine_ads WHERE until < $1 QUALIFY row_number() OVER
                (PARTITION BY pool, machine, floor(since / {DAY}) ORDER BY since DESC) > 1))""",
        [now - IN_FULL_SECONDS],
    )
