"""Connects a command to its answers, and has it end by saying what their data lacked."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from condorscope.cli.terminal import keep_caveats
from condorscope.collect.once.scope import ReadScope
from condorscope.connection import routes
from condorscope.connection.target import Target
from condorscope.server_client import ServerClient


@contextmanager
def _cleaning_up_on_signals() -> Iterator[None]:
    """`timeout` and a closed terminal would otherwise leave the temporary store behind."""
    is_main = threading.current_thread() is threading.main_thread()
    # Under `nohup` a signal is ignored, and stays so.
    usual = (s for s in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(s) is signal.SIG_DFL)
    stops = list(usual) if is_main else []
    for stop in stops:
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for stop in stops:
            signal.signal(stop, signal.SIG_DFL)


@contextmanager
def connect(
    target: Target, scope: ReadScope, narrows_to_schedds: bool = False
) -> Iterator[ServerClient]:
    """Does what `connection.routes.connect` does, and keeps the last answer's caveats."""
    with _cleaning_up_on_signals(), routes.connect(target, scope, narrows_to_schedds) as client:
        yield client
        keep_caveats(client.caveats)
