"""Checks the embedded store file by file, and mends a damaged file of ads as far as it can."""

from pathlib import Path

from condorscope.model.ads.texts import AdTexts
from condorscope.store.duckdb.ad_files import DamagedAds, read_whole_file
from condorscope.store.duckdb.schema import TABLES
from condorscope.store.duckdb.whole_ads import ListedFile, WholeAds
from condorscope.store.folder import ADS_FOLDER
from condorscope.store.sql.session import Session
from condorscope.store.verification import DamagedStoreFile

_IN_FILE = "FROM jobs WHERE seq >= $1 AND seq < $1 + $2"


def read_every_table(session: Session) -> None:
    """Reads all tables, so that DuckDB tests each block's checksum and raises if one is wrong."""
    for table in TABLES:
        session.rows(f"SELECT bit_xor(hash(COLUMNS(*))) FROM {table}")


def damaged_files(session: Session, ads: WholeAds) -> dict[ListedFile, DamagedStoreFile]:
    """Finds the damaged files of ads."""
    found = {}
    for file in ads.files(session):
        first, size, path = file
        try:
            read_whole_file(path, size)
        except DamagedAds as error:
            keys = session.rows(f"SELECT global_job_id {_IN_FILE} ORDER BY seq", [first, size])
            found[file] = DamagedStoreFile(_name(path), error.cause, [key for (key,) in keys])
    return found


def _name(path: Path) -> str:
    return f"{ADS_FOLDER}/{path.name}"


def unlisted_files(session: Session, ads: WholeAds) -> list[str]:
    listed = session.rows("SELECT name FROM ad_files UNION SELECT name FROM obsolete_ad_files")
    return sorted(map(_name, set(ads.folder.iterdir()) - {ads.folder / name for (name,) in listed}))


def jobs_without_ads(session: Session) -> int:
    return int(session.value("SELECT count(*) FROM jobs WHERE attribute_count = 0"))


def mark_ads_as_lost(session: Session, first: int, size: int) -> None:
    """Gives a file's jobs no attributes, so that any ad that is imported replaces theirs."""
    session.run(
        f"UPDATE jobs SET attribute_count = 0 WHERE seq IN (SELECT seq {_IN_FILE})", [first, size]
    )


def stand_ins(session: Session, first: int, size: int) -> AdTexts:
    """Returns an ad for each place in a lost file, which says that the real one is lost."""
    ads = [{"CondorscopeAdIsLost": "true"} for _ in range(size)]
    for seq, *ids in session.rows(f"SELECT seq, cluster_id, proc_id {_IN_FILE}", [first, size]):
        named = zip(("ClusterId", "ProcId"), ids, strict=True)
        ads[seq - first] |= {name: str(value) for name, value in named if value is not None}
    return AdTexts.from_dicts(ads)
