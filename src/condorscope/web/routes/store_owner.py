"""What commands do through a running server. These routes exist only on the folder's own socket."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import pyarrow as pa
from fastapi import Body

from condorscope.auth.accounts import Belongings, checked_name
from condorscope.auth.passwords import Passwords, check_credentials
from condorscope.auth.user_changes import UserChange, settings_naming
from condorscope.collect.history.importing import IntoStore
from condorscope.collect.intake import AdIntake
from condorscope.model.ads.texts import AdTexts
from condorscope.model.errors import NotFound
from condorscope.model.history import Gap, JobBatch, WriteCounts
from condorscope.store.verification import Verification
from condorscope.web.context import TheAccounts, TheFiles, TheSettings, TheStore, TheSubscriptions
from condorscope.web.routing import router

routes = router(prefix="/owner", include_in_schema=False)


def packed(batch: JobBatch) -> bytes:
    """Writes a batch of jobs as Arrow streams, for the route that imports them."""
    sink = pa.BufferOutputStream()
    for table in (batch.jobs, batch.ads.cells(), batch.attempts):
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
    return bytes(sink.getvalue())


def _unpacked(content: bytes) -> JobBatch:
    source = pa.BufferReader(content)
    jobs, cells, attempts = (pa.ipc.open_stream(source).read_all() for _ in range(3))
    return JobBatch(jobs, AdTexts.from_cells(len(jobs), cells), attempts)


@dataclass(frozen=True)
class ImportRules:
    """What `import` needs to know of the store, to prepare jobs as the server would."""

    mode: str
    intake: AdIntake
    gaps: list[Gap]


@dataclass(frozen=True)
class GapChange:
    """A gap in the history, and what is left of it after an import."""

    gap: Gap
    rest: Gap | None


@routes.get("/import")
def import_rules(store: TheStore, settings: TheSettings) -> ImportRules:
    gaps = list(IntoStore(store).gaps())
    return ImportRules(store.folder.mode, AdIntake.of(settings), gaps)


@routes.post("/import")
def write(store: TheStore, content: Annotated[bytes, Body()]) -> WriteCounts:
    return IntoStore(store).write(_unpacked(content))


@routes.post("/gaps")
def replace_gap(store: TheStore, change: GapChange) -> None:
    store.history.replace_gap(change.gap, change.rest)


@routes.post("/backup")
def backup(store: TheStore, destination: Path) -> int:
    return store.backup(destination)


@routes.post("/verify")
def verify(store: TheStore, repair: bool) -> Verification:
    return store.verify(repair)


@dataclass(frozen=True)
class Credentials:
    """A login and its new password."""

    login: str
    password: str


@routes.get("/users")
def users(accounts: TheAccounts) -> list[str]:
    return sorted(accounts.users)


@routes.put("/users")
def set_password(accounts: TheAccounts, settings: TheSettings, given: Credentials) -> UserChange:
    login = accounts.settings.login_of(given.login)
    check_credentials(login, given.password)
    # Earlier releases left a removed user's shares behind, and let owners name anyone.
    left = Belongings() if accounts.is_known(login) else accounts.remove_user(login)
    had_password = login in accounts.users
    Passwords(accounts).set(login, given.password)
    return UserChange(login, had_password, left, settings_naming(settings, login), settings.access)


@routes.delete("/users")
def remove_user(
    accounts: TheAccounts, subscriptions: TheSubscriptions, settings: TheSettings, login: str
) -> UserChange:
    login = checked_name(accounts.settings.login_of(login))
    is_known, had_password = accounts.is_known(login), login in accounts.users
    stopped = subscriptions.remove_user(login)
    removed = replace(accounts.remove_user(login), subscriptions=stopped)
    if not is_known and removed == Belongings():
        raise NotFound(f"There is no user {login}. `condorscope user list` shows the logins.")
    return UserChange(
        login, had_password, removed, settings_naming(settings, login), settings.access
    )


@routes.get("/agents")
def calling_agents(files: TheFiles) -> dict[str, list[str]]:
    """What each schedd's agent offers, so that `doctor` suggests only those that are missing."""
    return files.agents.calling()
