"""Starts the parts of a running server, and ends them in order."""

import logging
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from condorscope.analysis.backend import Backend
from condorscope.analysis.machines.core_blocks import blocks
from condorscope.analysis.standing import BackgroundAnalyses
from condorscope.collect.freshness import clock
from condorscope.collect.monitor import Monitor
from condorscope.collect.on_demand import OnDemand
from condorscope.collect.open_store import open_store
from condorscope.collect.plan import WatchPlan, plan_demo, plan_live, plan_replay
from condorscope.collect.polling import SourcePoller
from condorscope.collect.snapshot import Mode, Snapshot, StoreState
from condorscope.collect.workers import worker_pool
from condorscope.model.errors import SourceError, UserError
from condorscope.outputs.feeds.configured import Feeds
from condorscope.outputs.metrics.exposition import Exposition
from condorscope.runtime.loop import Loop
from condorscope.runtime.memory import return_freed_memory
from condorscope.runtime.workers import WorkerPool
from condorscope.settings.schema import Settings
from condorscope.store.folder import DataFolder, FolderBusy
from condorscope.store.store import Store
from condorscope.web.app import create_app
from condorscope.web.context import Services
from condorscope.web.listening import (
    check_exposure,
    open_port,
    serve_until_stopped,
    serving_on_socket,
    url_of,
)

# A command, or a server that was just killed, may hold the folder for a moment more.
_FOLDER_TRIES = 50
_CHORE_SECONDS = 10

log = logging.getLogger(__name__)


def run_service(
    settings: Settings, demo: bool, replay: Sequence[Path], data_was_named: bool
) -> None:
    check_exposure(settings)
    # A scrape gets the interpreter back several times, each after every busy thread has had it.
    sys.setswitchinterval(0.001)
    exposition = Exposition(settings)
    with ExitStack() as stack:
        workers = stack.enter_context(worker_pool(settings.workers, settings.worker_memory_mb))
        plan = _plan(settings, demo, replay, workers)
        listener = stack.enter_context(open_port(settings))
        folder = settings.data_folder
        if plan.mode is not Mode.LIVE and not data_was_named:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="condorscope-")))
        store = stack.enter_context(_open_store(folder, plan.mode, settings, workers))
        monitor = Monitor(plan, settings, workers, partial(_prepare, exposition, settings), store)
        poller = SourcePoller(plan, settings, workers)
        feeds = Feeds(poller, store, lambda: monitor.snapshot)
        backend = Backend(
            settings,
            store,
            workers,
            lambda: replace(monitor.snapshot, feeds=feeds.states),
            on_demand := OnDemand(poller),
        )
        app = create_app(services := Services(backend, exposition))
        stack.enter_context(serving_on_socket(create_app(services, for_owner=True), folder))
        stack.enter_context(monitor)
        stack.enter_context(feeds)
        # Other servers of a cluster change the accounts too.
        for chore in (backend.accounts.refresh, on_demand.forget_old, return_freed_memory):
            (loop := Loop(chore.__name__, chore, _CHORE_SECONDS)).start()
            stack.callback(loop.stop)
        if plan.mode is not Mode.REPLAY:
            exposition.black_holes = stack.enter_context(BackgroundAnalyses(backend)).black_holes
        if settings.access == "users" and not backend.accounts.users:
            log.warning("Nobody can sign in yet. Run `condorscope user add LOGIN`.")
        for warning in plan.warnings[:20]:
            log.warning("%s", warning)
        pools = ", ".join(pool.name for pool in plan.pools)
        kept = f", with data in {settings.store.url or folder}" if plan.mode is Mode.LIVE else ""
        log.info("Watching %s%s. Open %s", pools, kept, url_of(listener))
        # First to close, so that no loop's stop has to wait for a query that takes minutes.
        stack.callback(workers.close)
        serve_until_stopped(app, listener)


def _prepare(exposition: Exposition, settings: Settings, snapshot: Snapshot) -> None:
    """So that no scrape or page has to wait for these."""
    exposition.parts(snapshot, clock())
    if snapshot.is_large:
        blocks(snapshot, clock(), settings.mosaic)


def _open_store(folder: Path, mode: Mode, settings: Settings, workers: WorkerPool) -> Store:
    for tries_left in reversed(range(_FOLDER_TRIES)):
        try:
            return open_store(DataFolder(folder, mode.value), settings, workers.for_viewer)
        except FolderBusy:
            if not tries_left:
                raise
            time.sleep(0.1)
    raise AssertionError


@contextmanager
def offline_services(settings: Settings, store: Store) -> Iterator[Services]:
    """For a command with no server: the store, and no pool."""
    snapshot = Snapshot(
        Mode(store.folder.mode), (), (), store=StoreState(store.history.ledger, None)
    )
    with worker_pool(settings.workers, settings.worker_memory_mb) as workers:
        yield Services(Backend(settings, store, workers, lambda: snapshot), Exposition(settings))


def _plan(settings: Settings, demo: bool, replay: Sequence[Path], workers: WorkerPool) -> WatchPlan:
    if demo:
        return plan_demo(settings)
    try:
        return plan_replay(replay, workers) if replay else plan_live(settings, workers)
    except SourceError as error:
        trouble = "The dumps cannot be read" if replay else "No pool found"
        raise UserError(f"{trouble}: {error.failure.detail}. {error.failure.advice}") from None
