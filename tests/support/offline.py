"""The pages and routes over an open store, served in this process with no pool."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx

from condorscope.server import offline_services
from condorscope.settings.schema import Settings
from condorscope.store.folder import socket_address
from condorscope.web.app import create_app
from condorscope.web.listening import serving_on_socket


@contextmanager
def offline_client(store, **settings):
    with (
        offline_services(Settings(**settings), store) as services,
        tempfile.TemporaryDirectory() as folder,
        serving_on_socket(create_app(services, for_owner=True), Path(folder)),
        socket_address(Path(folder)) as address,
        httpx.Client(
            transport=httpx.HTTPTransport(uds=address), base_url="http://localhost", timeout=60
        ) as client,
    ):
        yield client
