"""The one place where the parts are made, joined, started and stopped."""

import logging
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from condorscope.analysis.failures.evidence import FailureInputs
from condorscope.analysis.machines.core_blocks import core_block_table
from condorscope.auth.accounts import Accounts
from condorscope.auth.viewer import LOCAL_USER
from condorscope.background import BlackHoleWatch, ForecastWatch, UnmatchedWatch, run_saving_loop
from condorscope.collect.files.access_points import AccessPointFiles
from condorscope.collect.freshness import clock
from condorscope.collect.job_reader import JobReader
from condorscope.collect.monitor import Monitor
from condorscope.collect.on_demand import OnDemand
from condorscope.collect.once.schedds import QueuesAtHand
from condorscope.collect.open_store import open_store
from condorscope.collect.plan import WatchPlan, plan_live, plan_replay
from condorscope.collect.polling import SourcePoller
from condorscope.collect.snapshot import Mode, Snapshot, StoreState
from condorscope.collect.workers import worker_pool
from condorscope.curve_watch import CurveWatch
from condorscope.demo import DemoPast, plan_demo
from condorscope.mailings import mail_loops
from condorscope.model.errors import SourceError, UserError
from condorscope.outputs.feeds.configured import Feeds
from condorscope.outputs.metrics.exposition import Exposition
from condorscope.problems.catalog import configured_rules
from condorscope.problems.checking import RuleChecker
from condorscope.problems.log import ProblemLog
from condorscope.problems.notices.addresses import NoticeAddress
from condorscope.problems.notices.dispatch import DeliveryWorkers, Dispatcher
from condorscope.problems.notices.mail import public_url
from condorscope.problems.notices.notifier import AdminNotifier
from condorscope.problems.notices.outbox import Outbox
from condorscope.problems.notices.ping import Ping
from condorscope.problems.notices.routing import check_notify_settings
from condorscope.problems.rule import RuleInputs
from condorscope.problems.users.subscriptions import Subscriptions
from condorscope.problems.watch import ProblemWatch
from condorscope.runtime.loop import Loop, stop_all
from condorscope.runtime.memory import return_freed_memory
from condorscope.runtime.workers import WorkerPool
from condorscope.settings.schema import Settings
from condorscope.sources.htcondor.live import LivePool
from condorscope.sources.names.reader import DirectoryReader
from condorscope.startup_checks import check_settings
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


def run_server(
    settings: Settings, demo: bool, replay: Sequence[Path], data_was_named: bool
) -> None:
    """Watches the pools and serves them, until SIGTERM or SIGINT."""
    check_exposure(settings)
    check_settings(settings)
    # A scrape gets the interpreter back several times, each after every busy thread has had it.
    sys.setswitchinterval(0.001)
    with ExitStack() as stack:
        workers = stack.enter_context(worker_pool(settings.workers, settings.worker_memory_mb))
        workers.start_for_server()
        plan = _plan(settings, demo, replay, workers)
        if plan.mode is Mode.LIVE:
            # Only now are the names of the pools known.
            check_notify_settings(settings, [pool.name for pool in plan.pools])
        listener = stack.enter_context(open_port(settings))
        folder = settings.data_folder
        if plan.mode is not Mode.LIVE and not data_was_named:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="condorscope-")))
        store = stack.enter_context(_open_store(folder, plan.mode, settings, workers))

        plan = plan_demo(settings, store) if demo else plan
        if plan.prepare_workers:
            workers.prepare_new_workers(plan.prepare_workers)
        poller, exposition = SourcePoller(plan, settings, workers), Exposition(settings)
        past = DemoPast(poller, store) if demo else None
        monitor = Monitor(plan, settings, workers, partial(_prepare, exposition, settings), store)
        feeds = Feeds(poller, store, lambda: monitor.snapshot)
        services, loops = _join(
            poller,
            store,
            exposition,
            lambda: replace(monitor.snapshot, feeds=feeds.states),
            past=past,
        )
        app = create_app(services)
        if past:
            app.add_middleware(past.hold_first_page)
        stack.enter_context(serving_on_socket(create_app(services, for_owner=True), folder))
        stack.enter_context(monitor)
        stack.enter_context(feeds)
        for loop in loops:
            loop.start()
        stack.callback(services.dispatcher.close)
        stack.callback(stop_all, loops)

        if settings.access == "users" and not services.accounts.users:
            log.warning("Nobody can sign in yet. Run `condorscope user add LOGIN`.")
        for warning in plan.warnings[:20]:
            log.warning("%s", warning)
        pools = ", ".join(pool.name for pool in plan.pools)
        kept = f", with data in {settings.store.url or folder}" if plan.mode is Mode.LIVE else ""
        log.info("Watching %s%s. Open %s", pools, kept, url_of(listener))
        # First to close, so that no loop's stop has to wait for a query that takes minutes.
        stack.callback(workers.close)
        serve_until_stopped(app, listener)


@contextmanager
def offline_services(settings: Settings, store: Store) -> Iterator[Services]:
    """The parts for a command with no server: the store, no pool, and no loop."""
    mode = Mode(store.folder.mode)
    plan = plan_demo(settings, store) if mode is Mode.DEMO else WatchPlan(mode, LivePool({}), ())
    snapshot = Snapshot(mode, (), (), store=StoreState(store.history.ledger, None))
    with worker_pool(settings.workers, settings.worker_memory_mb) as workers:
        poller = SourcePoller(plan, settings, workers)
        services = _join(poller, store, Exposition(settings), lambda: snapshot)[0]
        with closing(services.dispatcher):
            yield services


def services_of_snapshot(poller: SourcePoller, store: Store, snapshot: Snapshot) -> Services:
    """The parts for a command that has read the pools once, into a temporary store."""
    exposition = Exposition(poller.settings)
    return _join(poller, store, exposition, lambda: snapshot, QueuesAtHand)[0]


def _join(
    poller: SourcePoller,
    store: Store,
    exposition: Exposition,
    snapshot: Callable[[], Snapshot],
    on_demand: type[OnDemand] = OnDemand,
    past: DemoPast | None = None,
) -> tuple[Services, list[Loop]]:
    """Makes what the routes use, and the loops that a server runs beside them, not yet started."""
    plan, settings, workers = poller.plan, poller.settings, poller.workers
    daemons = on_demand(poller)
    accounts = Accounts(store.accounts, settings.sign_in, settings.access == "proxy")
    seconds, step = settings.search.seconds, settings.trend_step
    files = AccessPointFiles(
        settings.files, plan.agents, workers, seconds, plan.mode is Mode.LIVE, plan.owners_files
    )

    def job_reader() -> JobReader:
        return JobReader(store.jobs, snapshot(), daemons, seconds)

    black_holes = BlackHoleWatch(
        lambda: FailureInputs(job_reader(), store.machines, store.workflows, workers), step
    )
    unmatched = UnmatchedWatch(job_reader, min(step, 2 * settings.interval))
    curves = CurveWatch(store.curves, job_reader, settings, past.add_curves if past else None)

    forecasts = ForecastWatch(job_reader, files, store, unmatched.current, step)

    admins = map(NoticeAddress, settings.notify.all_urls)
    outbox = Outbox(store.problems, admins, is_sending=plan.mode is Mode.LIVE)
    senders = DeliveryWorkers(public_url(settings))
    dispatcher = Dispatcher(outbox, store.problems.leases, senders, min(settings.interval, 5))

    def rule_inputs() -> RuleInputs:
        jobs = job_reader()
        return RuleInputs(
            *(jobs.snapshot, clock(), time.time(), LOCAL_USER, settings),
            black_holes=black_holes.ongoing(),
            incidents=black_holes.incidents(),
            unmatched=unmatched.current(),
            job_verdicts=curves.verdicts(),
            addresses=dispatcher.states(),
            jobs=jobs,
            machines=store.machines,
        )

    rules = RuleChecker(configured_rules(settings), rule_inputs, settings.interval)
    problems = ProblemLog(store.problems, store.folder.identity)
    notifier = AdminNotifier(problems, outbox, rules.rules, settings)
    # Other servers on the same OpenSearch change the accounts too.
    chores = accounts.refresh, daemons.forget_old, return_freed_memory
    loops = [Loop(chore.__name__, chore, _CHORE_SECONDS) for chore in chores]
    may_log = partial(past.before_problem_rounds, rules, problems) if past else lambda: True
    if plan.mode is not Mode.REPLAY:
        loops += black_holes.loop, run_saving_loop(job_reader, files, store.workflows, step)
        loops += (
            *curves.loops,
            unmatched.loop,
            forecasts.loop,
            rules.loop,
            ProblemWatch(rules, problems, settings, notifier.step, may_log).loop,
        )
    if outbox.is_sending:
        loops.append(dispatcher.loop)
    if outbox.is_sending and settings.notify.ping_url:
        loops.append(Ping(settings.notify.ping_url, lambda: notifier.last_step_at).loop)
    if past:
        loops.append(past.trends_loop())
    services = Services(
        settings=settings,
        store=store,
        workers=workers,
        snapshot=snapshot,
        job_reader=job_reader,
        daemons=daemons,
        files=files,
        accounts=accounts,
        names=DirectoryReader(settings.accounting.names, plan.names),
        exposition=exposition,
        black_holes=black_holes.ongoing,
        unmatched=unmatched.current,
        outlook=lambda: replace(forecasts.outlook(), verdicts=curves.verdicts()),
        curves=curves.inputs,
        rules=rules,
        problems=problems,
        outbox=outbox,
        dispatcher=dispatcher,
        subscriptions=Subscriptions(store.problems, accounts, outbox, settings),
        banner=plan.banner,
        is_simulated=plan.is_simulated,
        tour=plan.tour,
    )
    if plan.mode is not Mode.REPLAY:
        loops.append(services.waiting_jobs.loop(job_reader))
    return services, loops + (mail_loops(services) if outbox.is_sending else [])


def _prepare(exposition: Exposition, settings: Settings, snapshot: Snapshot) -> None:
    """Works out what follows from a new snapshot, so that no scrape or page has to wait."""
    exposition.parts(snapshot, clock())
    if snapshot.is_large:
        core_block_table(snapshot, clock(), settings.mosaic)


def _open_store(folder: Path, mode: Mode, settings: Settings, workers: WorkerPool) -> Store:
    for tries_left in reversed(range(_FOLDER_TRIES)):
        try:
            return open_store(DataFolder(folder, mode.value), settings, workers.for_viewer)
        except FolderBusy:
            if not tries_left:
                raise
            time.sleep(0.1)
    raise AssertionError


def _plan(settings: Settings, demo: bool, replay: Sequence[Path], workers: WorkerPool) -> WatchPlan:
    if demo:
        return plan_demo(settings)
    try:
        return plan_replay(replay, workers) if replay else plan_live(settings, workers)
    except SourceError as error:
        trouble = "The dumps cannot be read" if replay else "No pool found"
        raise UserError(f"{trouble}: {error.failure.detail}. {error.failure.advice}") from None
