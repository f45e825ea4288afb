"""Starts the parts of a running server, and ends them in order."""

import logging
from collections.abc import Sequence
from pathlib import Path

from condorscope.collect.freshness import clock
from condorscope.collect.monitor import Monitor
from condorscope.collect.plan import Plan, plan_demo, plan_live, plan_replay
from condorscope.collect.workers import Workers
from condorscope.model.failure import SourceError, UserError
from condorscope.outputs.metrics.exposition import Exposition
from condorscope.settings.schema import Settings
from condorscope.web.app import create_app
from condorscope.web.context import Services
from condorscope.web.server import check_exposure, open_port, serve_until_stopped, url_of

log = logging.getLogger(__name__)


def run_service(settings: Settings, demo: bool, replay: Sequence[Path]) -> None:
    check_exposure(settings)
    exposition = Exposition(settings)
    with Workers(settings.workers) as workers:
        plan = _plan(settings, demo, replay, workers)
        monitor = Monitor(plan, settings, workers, lambda s: exposition.parts(s, clock()))
        app = create_app(Services(settings, lambda: monitor.snapshot, exposition))
        with open_port(settings) as listener, monitor:
            for warning in plan.warnings[:20]:
                log.warning("%s", warning)
            pools = ", ".join(pool.name for pool in plan.pools)
            log.info("Watching %s. Open %s", pools, url_of(listener))
            serve_until_stopped(app, listener)


def _plan(settings: Settings, demo: bool, replay: Sequence[Path], workers: Workers) -> Plan:
    if demo:
        return plan_demo(settings)
    try:
        return plan_replay(replay, workers) if replay else plan_live(settings, workers)
    except SourceError as error:
        trouble = "The dumps cannot be read" if replay else "No pool found"
        raise UserError(f"{trouble}: {error.failure.detail}. {error.failure.advice}") from None
