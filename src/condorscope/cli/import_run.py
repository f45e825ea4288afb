"""Runs an import under a progress bar, into the store or through the server that holds it."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

from rich.console import Console
from rich.progress import (
    BarColumn,
    DownloadColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    TimeRemainingColumn,
)

from condorscope.cli.terminal import printable
from condorscope.collect.history.importing import (
    STDIN,
    ImportDestination,
    Importer,
    ImportResult,
    IntoStore,
    files_under,
)
from condorscope.collect.intake import AdIntake
from condorscope.connection.data_folder import server_or_store
from condorscope.model.errors import UsageError, UserError
from condorscope.model.history import Gap, JobBatch, WriteCounts
from condorscope.outputs.exports import to_json
from condorscope.server_client import ServerClient
from condorscope.settings.connections import Connection, server_url
from condorscope.settings.schema import Settings
from condorscope.store.folder import REAL
from condorscope.store.jobs import ADS_PER_FILE


@dataclass(frozen=True)
class _ThroughServer:
    client: ServerClient
    known_gaps: Sequence[Gap]
    # A request carries each value with its name, which takes far more room than a batch does.
    jobs_per_write: int = ADS_PER_FILE

    def write(self, batch: JobBatch) -> WriteCounts:
        from condorscope.web.routes.store_owner import packed

        headers = {"Content-Type": "application/octet-stream"}
        return self.client.call(
            WriteCounts, "POST", "/owner/import", {}, content=packed(batch), headers=headers
        )

    def gaps(self) -> Sequence[Gap]:
        return self.known_gaps

    def replace_gap(self, gap: Gap, rest: Gap | None) -> None:
        change, headers = to_json({"gap": gap, "rest": rest}), {"Content-Type": "application/json"}
        self.client.call(object, "POST", "/owner/gaps", {}, content=change, headers=headers)


@contextmanager
def progress_bar(title: str, amount: ProgressColumn) -> Iterator[Progress]:
    console = Console(stderr=True)
    columns = title, BarColumn(), amount, TimeRemainingColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        yield bar


@contextmanager
def _importer(
    settings: Settings,
    bar: Progress,
    watch: Callable[[BinaryIO], BinaryIO] = lambda stream: stream,
    advance: Callable[[int], None] = lambda size: None,
) -> Iterator[Importer]:
    with server_or_store(settings, create=True) as found:
        destination: ImportDestination
        if isinstance(found, ServerClient):
            from condorscope.web.routes.store_owner import ImportRules

            rules = found.call(ImportRules, "GET", "/owner/import", {})
            destination, intake, mode = _ThroughServer(found, rules.gaps), rules.intake, rules.mode
        else:
            destination, intake, mode = IntoStore(found), AdIntake.of(settings), found.folder.mode
        if mode != REAL:
            raise UserError(
                f"{settings.data_folder} holds {mode} data, which must not mix with real jobs. "
                "Name another folder with --data DIR."
            )
        yield Importer(
            destination,
            intake,
            watch,
            lambda problem: bar.console.out(printable(str(problem)), highlight=False),
            advance,
        )


def run_import(settings: Settings, paths: Sequence[Path]) -> ImportResult:
    if not paths and sys.stdin.isatty():
        raise UsageError("Name the files or folders to import, or pipe one in.")
    files = files_under(paths or [STDIN])
    is_sized = sys.stderr.isatty() and all(path != STDIN and path.is_file() for path, _ in files)
    total = sum(path.stat().st_size for path, _ in files) if is_sized else None
    with progress_bar("Importing", DownloadColumn()) as bar:
        task = bar.add_task("", total=total)

        def watched(stream: BinaryIO) -> BinaryIO:
            return bar.wrap_file(stream, total, task_id=task) if total else stream

        with _importer(settings, bar, watched, partial(bar.advance, task)) as importer:
            return importer.run(files)


def import_index(settings: Settings, url: str, connection: Connection) -> ImportResult:
    from condorscope.collect.history.adstash_index import read_index

    try:
        server, _, index = server_url(url).rpartition("/")
    except ValueError as error:
        raise UsageError(f"--adstash: {error}.") from None
    if server.endswith("/"):
        server, index = f"{server}/{index}", "htcondor*"
    endpoint = connection.model_copy(update={"url": server}).endpoint
    assert endpoint is not None
    with (
        progress_bar("Importing", MofNCompleteColumn()) as bar,
        _importer(settings, bar) as importer,
    ):
        task = bar.add_task("", total=None)
        blocks = read_index(endpoint, index, lambda n, of: bar.update(task, completed=n, total=of))
        return importer.take([(index, blocks)])
