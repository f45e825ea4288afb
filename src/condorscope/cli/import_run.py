"""Runs an import under a progress bar, into the store or through the server that holds it."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

from condorscope.cli.connection import Client, server_or_store
from condorscope.cli.terminal import printable
from condorscope.collect.importing import (
    STDIN,
    Destination,
    Importer,
    ImportResult,
    IntoStore,
    files_under,
)
from condorscope.collect.intake import Intake
from condorscope.model.failure import UsageError, UserError
from condorscope.model.history import Batch, Gap, Written
from condorscope.outputs.exports import to_json
from condorscope.settings.schema import Settings
from condorscope.store.folder import REAL


@dataclass(frozen=True)
class _ThroughServer:
    client: Client
    known_gaps: Sequence[Gap]

    def write(self, batch: Batch) -> Written:
        from condorscope.web.owner import packed

        headers = {"Content-Type": "application/octet-stream"}
        return self.client.call(
            Written, "POST", "/owner/import", {}, content=packed(batch), headers=headers
        )

    def gaps(self) -> Sequence[Gap]:
        return self.known_gaps

    def replace_gap(self, gap: Gap, rest: Gap | None) -> None:
        change, headers = to_json({"gap": gap, "rest": rest}), {"Content-Type": "application/json"}
        self.client.call(object, "POST", "/owner/gaps", {}, content=change, headers=headers)


def run_import(settings: Settings, paths: Sequence[Path]) -> ImportResult:
    if not paths and sys.stdin.isatty():
        raise UsageError("Name the files or folders to import, or pipe one in.")
    files = files_under(paths or [STDIN])
    is_sized = all(path != STDIN and path.is_file() for path, _ in files)
    console = Console(stderr=True)
    bar = Progress(
        *("Importing", BarColumn(), DownloadColumn(), TimeRemainingColumn()),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    task = bar.add_task("", total=sum(p.stat().st_size for p, _ in files) if is_sized else None)
    total = bar.tasks[0].total

    def watched(stream: BinaryIO) -> BinaryIO:
        return bar.wrap_file(stream, int(total), task_id=task) if total else stream

    with server_or_store(settings, create=True) as found, bar:
        destination: Destination
        if isinstance(found, Client):
            from condorscope.web.owner import ImportRules

            rules = found.call(ImportRules, "GET", "/owner/import", {})
            destination, intake, mode = _ThroughServer(found, rules.gaps), rules.intake, rules.mode
        else:
            destination, intake, mode = IntoStore(found), Intake.of(settings), found.folder.mode
        if mode != REAL:
            raise UserError(
                f"{settings.data_folder} holds {mode} data, which must not mix with real jobs. "
                "Name another folder with --data DIR."
            )
        return Importer(
            destination,
            intake,
            watched,
            lambda problem: console.out(printable(str(problem)), highlight=False),
        ).run(files)
