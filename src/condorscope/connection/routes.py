"""Gives the server's routes for a question, wherever its answer comes from."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from condorscope.collect.once.scope import ReadScope
from condorscope.connection.target import Origin, Target
from condorscope.server_client import ServerClient, remote
from condorscope.settings.schema import Settings


@contextmanager
def connect(
    target: Target, scope: ReadScope, narrows_to_schedds: bool = False
) -> Iterator[ServerClient]:
    """Reaches a server, a data folder or the pool. The pool is read once, and only for `scope`.

    `narrows_to_schedds` says that the route takes `schedd`, so that a store can answer for one.
    """
    origin, settings = target.origin(narrows_to_schedds), target.settings
    if origin is Origin.SERVER:
        opened = remote(settings)
    elif origin is Origin.DATA_FOLDER:
        from condorscope.connection.data_folder import as_owner

        opened = as_owner(settings)
    else:
        opened = _read_once(settings, scope)
    with opened as client:
        yield client


@contextmanager
def _read_once(settings: Settings, scope: ReadScope) -> Iterator[ServerClient]:
    from condorscope.collect.once.pools import live_poller, read_collectors
    from condorscope.collect.once.schedds import read_schedds_into
    from condorscope.collect.open_store import open_scratch_store
    from condorscope.connection.data_folder import own_server
    from condorscope.server import services_of_snapshot

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="condorscope-")))
        poller = stack.enter_context(live_poller(settings))
        collectors = read_collectors(poller)
        store = stack.enter_context(open_scratch_store(folder, settings))
        snapshot = read_schedds_into(store, poller, collectors, scope)
        client = own_server(services_of_snapshot(poller, store, snapshot), "the pool", stack)
        client.reads_the_pool = True
        yield client
