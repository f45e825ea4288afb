"""Reads and thins a table `machine_ads`, which has a row for each version of a machine's ad."""

import pyarrow as pa

from condorscope.model.units.times import DAY
from condorscope.store.sql.session import Session

IN_FULL_SECONDS = 30 * DAY
LATEST = "QUALIFY row_number() OVER (PARTITION BY pool, machine ORDER BY since DESC) = 1"


def latest(session: Session, seen_since: float) -> pa.Table:
    """Does the work of `MachineStore.latest`."""
    return session.table(f"FROM machine_ads WHERE until >= ? {LATEST}", [seen_since])


def as_of(session: Session, at: float, seen_since: float) -> pa.Table:
    """Does the work of `MachineStore.as_of`."""
    return session.table(
        f"SELECT * EXCLUDE ad FROM machine_ads WHERE since <= ? AND until >= ? {LATEST}",
        [at, seen_since],
    )


def thin(session: Session, now: float, keep_seconds: float | None) -> None:
    """Deletes old versions. Past a month, a machine keeps one for each day, and a glidein none."""
    if keep_seconds:
        session.run("DELETE FROM machine_ads WHERE until < ?", [now - keep_seconds])
    session.run(
        f"""DELETE FROM machine_ads WHERE until < $1 AND (glidein OR rowid IN (
            SELECT rowid FROM machine_ads WHERE until < $1 QUALIFY row_number() OVER
                (PARTITION BY pool, machine, floor(since / {DAY}) ORDER BY since DESC) > 1))""",
        [now - IN_FULL_SECONDS],
    )
