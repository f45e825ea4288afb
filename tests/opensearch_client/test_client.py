"""Answers that a healthy OpenSearch never gives, from a scripted server on loopback."""

import json
import subprocess
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from condorscope.model.causes import Cause
from condorscope.model.errors import LimitExceeded, StoreError
from condorscope.opensearch_client import client as client_module
from condorscope.opensearch_client import liveness
from condorscope.opensearch_client.client import OpenSearchClient
from condorscope.opensearch_client.documents import BulkAction
from condorscope.opensearch_client.endpoint import Endpoint
from tests.support.needs import eventually

HITS = {"hits": {"hits": []}}
WRITES = [BulkAction("create", "jobs", key, {"owner": "\udcff"}) for key in "ab"]


class Scripted(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.path.partition("?")[0], body))
        if self.server.answer is None:
            self.server.test_ended.wait()
            return
        status, answer = self.server.answer
        is_json = isinstance(answer, dict)
        self.send_response(status)
        self.send_header("Content-Type", "application/json" if is_json else "text/html")
        self.end_headers()
        self.wfile.write((json.dumps(answer) if is_json else answer).encode())

    def do_GET(self):
        """Answers a ping, unless it is frozen."""
        if self.server.is_frozen:
            self.server.test_ended.wait()
        else:
            self.send_error(403)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.requests, server.answer, server.test_ended = [], None, threading.Event()
        server.is_frozen = False
        server.url = f"http://127.0.0.1:{server.server_port}/behind/a/proxy"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.test_ended.set()
        server.shutdown()


@pytest.fixture
def client(server):
    with closing(OpenSearchClient(Endpoint(server.url))) as client:
        yield client


@pytest.mark.parametrize(
    ("status", "answer", "cause", "said"),
    [
        (200, HITS | {"_shards": {"total": 2, "successful": 1}}, Cause.REJECTED, "some shards"),
        (200, HITS | {"_shards": {"failed": 1}}, Cause.REJECTED, "some shards"),
        (503, {"error": {"type": "busy", "reason": "full"}}, Cause.REJECTED, "503 busy: full"),
        (403, "<h1>No</h1>", Cause.CREDENTIALS, "403"),
        (502, "<h1>Bad Gateway</h1>", Cause.NO_CONNECTION, "502, and not as OpenSearch"),
        (200, "<h1>Welcome</h1>", Cause.NO_CONNECTION, "not as OpenSearch"),
    ],
)
def test_a_failure_has_its_cause_and_is_not_retried(
    server, client, caplog, status, answer, cause, said
):
    server.answer = status, answer
    for read in (
        lambda: client.search("jobs", {}),
        lambda: client.count("jobs", {"match_all": {}}),
        lambda: list(client.pages("jobs", {})),
    ):
        with pytest.raises(StoreError, match=said) as raised:
            read()
        assert raised.value.failure.cause is cause
    assert (len(server.requests), caplog.records) == (3, [])


def test_a_search_that_was_cut_short_or_takes_too_long_has_passed_its_limit(server, client):
    for server.answer in ((200, {"responses": [HITS, HITS | {"timed_out": True}]}), None):
        with pytest.raises(LimitExceeded):
            client.search_each("jobs", [{}, {}], 30 if server.answer else 0.2)


def test_silence_with_no_limit_of_the_query_is_a_lost_connection(server):
    client = OpenSearchClient(Endpoint(server.url), seconds=0.2)
    with closing(client), pytest.raises(StoreError, match="timed out") as raised:
        client.search("jobs", {})
    assert raised.value.failure.cause is Cause.NO_CONNECTION


def test_a_frozen_server_is_given_up_and_then_spared_and_a_slow_search_is_not(
    server, client, monkeypatch
):
    monkeypatch.setattr(liveness, "_PATIENCE_SECONDS", 0.02)
    with pytest.raises(LimitExceeded):
        client.search_each("jobs", [{}], 0.3)
    with monkeypatch.context() as patch:
        patch.setattr(client_module, "_PING_SECONDS", 0.1)
        server.is_frozen, server.requests = True, []
        for _ in range(3):
            with pytest.raises(StoreError, match="no answer within"):
                client.search("jobs", {})
    assert len(server.requests) == 1
    server.is_frozen, server.answer = False, (200, HITS)
    eventually(lambda: client.liveness.check() or client.liveness.failure is None)
    assert client.search("jobs", {}) == HITS


def test_each_item_of_a_bulk_write_is_checked(server, client):
    def answered(*statuses):
        return 200, {"items": [{"create": {"status": s, "error": "why"}} for s in statuses]}

    server.answer = answered(201, 409)
    assert client.write(WRITES) == [True, False]
    path, body = server.requests[0]
    assert (path, body.isascii()) == ("/behind/a/proxy/_bulk", True)
    for server.answer, said in (
        (answered(201, 429), "b: why"),
        (answered(201), "item by item"),
        ((200, {}), "item by item"),
    ):
        with pytest.raises(StoreError, match=said):
            client.write(WRITES)


def test_the_library_is_not_loaded_until_opensearch_is_used():
    modules = "condorscope.cli.main, condorscope.cli.import_run, condorscope.server"
    check = f"import sys, {modules}; print('opensearchpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "False\n"
