"""Connects a command to its answers, and has it end by saying what their data lacked."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from condorscope.cli.terminal import keep_caveats
from condorscope.collect.once.scope import ReadScope
from condorscope.connection import routes
from condorscope.connection.target import Target
from condorscope.server_client import ServerClient


@contextmanager
def _cleaning_up_on_signals() -> Iterator[None]:
    """`timeout` and a closed terminal would otherwise leave the temporary store behind."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        sys.exit(128 + number)

    is_main = threading.current_thread() is threading.main_thread()
    stops = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT) if is_main else ()
    # Under `nohup` a signal is ignored, and stays so.
    heeded = [each for each in stops if signal.getsignal(each) is not signal.SIG_IGN]
    before = {each: signal.signal(each, stop) for each in heeded}
    try:
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
        # In the middle of a query, DuckDB turns the exit into an error of its own.
        if received:
            sys.exit(128 + received[0])


@contextmanager
def connect(
    target: Target, scope: ReadScope, narrows_to_schedds: bool = False
) -> Iterator[ServerClient]:
    """Does what `connection.routes.connect` does, and keeps the last answer's caveats."""
    with _cleaning_up_on_signals(), routes.connect(target, scope, narrows_to_schedds) as client:
        yield client
        keep_caveats(client.caveats)


@contextmanager
def connect_to_stored(target: Target) -> Iterator[ServerClient]:
    """Does what `connect` does, for what only a server or a data folder knows."""
    with _cleaning_up_on_signals(), ExitStack() as stack:
        yield (client := target.stored_routes(stack))
        keep_caveats(client.caveats)
