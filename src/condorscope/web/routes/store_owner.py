"""What commands do through a running server. These routes exist only on the folder's own socket."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import pyarrow as pa
from fastapi import Body

from condorscope.auth.passwords import Passwords
from condorscope.collect.history.importing import IntoStore
from condorscope.collect.intake import AdIntake
from condorscope.model.ads.texts import AdTexts
from condorscope.model.history import Gap, JobBatch, WriteCounts
from condorscope.store.verification import Verification
from condorscope.web.context import Data
from condorscope.web.middleware.authentication import router

routes = router(prefix="/owner", include_in_schema=False)


def packed(batch: JobBatch) -> bytes:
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
    mode: str
    intake: AdIntake
    gaps: list[Gap]


@dataclass(frozen=True)
class GapChange:
    gap: Gap
    rest: Gap | None


@routes.get("/import")
def import_rules(backend: Data) -> ImportRules:
    gaps = list(IntoStore(backend.store).gaps())
    return ImportRules(backend.store.folder.mode, AdIntake.of(backend.settings), gaps)


@routes.post("/import")
def write(backend: Data, content: Annotated[bytes, Body()]) -> WriteCounts:
    return IntoStore(backend.store).write(_unpacked(content))


@routes.post("/gaps")
def replace_gap(backend: Data, change: GapChange) -> None:
    backend.store.history.replace_gap(change.gap, change.rest)


@routes.post("/backup")
def backup(backend: Data, destination: Path) -> int:
    return backend.store.backup(destination)


@routes.post("/verify")
def verify(backend: Data, repair: bool) -> Verification:
    return backend.store.verify(repair)


@dataclass(frozen=True)
class Credentials:
    login: str
    password: str


@routes.get("/users")
def users(backend: Data) -> list[str]:
    return sorted(backend.accounts.users)


@routes.put("/users")
def set_password(backend: Data, given: Credentials) -> None:
    Passwords(backend.accounts).set(backend.settings.sign_in.login_of(given.login), given.password)


@routes.delete("/users")
def remove_user(backend: Data, login: str) -> None:
    backend.accounts.remove_user(backend.settings.sign_in.login_of(login))
