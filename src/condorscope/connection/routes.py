"""Gives the server's routes for a question, wherever its answer comes from."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from condorscope.collect.once.scope import ReadScope
from condorscope.connection.target import Target
from condorscope.model.errors import UserError
from condorscope.server_client import ServerClient
from condorscope.settings.schema import Settings


@contextmanager
def connect(
    target: Target, scope: ReadScope, narrows_to_schedds: bool = False
) -> Iterator[ServerClient]:
    """Reaches a server, a data folder or the pool. The pool is read once, and only for `scope`.

    `narrows_to_schedds` says that the route takes `schedd`, so that a store can answer for one.
    """
    with ExitStack() as stack:
        client = target.reach(target.origin(narrows_to_schedds), stack)
        yield client or stack.enter_context(_read_once(target.settings, scope))


@contextmanager
def connect_to_present(target: Target) -> Iterator[ServerClient]:
    """Reaches a running server, or else reads the pool's slots and queues, and no history."""
    with ExitStack() as stack:
        client = target.running_server(stack)
        yield client or stack.enter_context(_read_once(target.settings, ReadScope(finished=None)))


@contextmanager
def _read_once(settings: Settings, scope: ReadScope) -> Iterator[ServerClient]:
    from condorscope.collect.direct import open_direct_pool
    from condorscope.collect.once.pools import poller_of
    from condorscope.collect.once.schedds import read_schedds_into
    from condorscope.collect.open_store import open_scratch_store
    from condorscope.connection.data_folder import own_server
    from condorscope.server import services_of_snapshot

    with ExitStack() as stack:
        try:
            direct = stack.enter_context(open_direct_pool(settings))
        except UserError as error:
            if settings.pools:
                raise
            raise type(error)(
                f"{error}\nNothing is stored in {settings.data_folder} either. Name stored data "
                "with --data DIR, or a server with --server URL."
            ) from None
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="condorscope-")))
        store = stack.enter_context(open_scratch_store(folder, settings))
        snapshot = read_schedds_into(store, direct, settings, scope)
        services = services_of_snapshot(poller_of(direct, settings), store, snapshot)
        client = own_server(services, "the pool", stack)
        client.reads_the_pool = True
        yield client
