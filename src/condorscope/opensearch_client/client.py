"""opensearch-py, set up so that every failure has a cause and a partial answer is an error."""

import base64
import json
import logging
import ssl
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from http import HTTPStatus
from itertools import islice
from typing import Any, cast
from urllib.parse import urlsplit

import opensearchpy
from opensearchpy import helpers
from urllib3 import Timeout

from condorscope.model.causes import Cause, Failure
from condorscope.model.errors import TIME_LIMIT, LimitExceeded, StoreError
from condorscope.opensearch_client.documents import BulkAction, Json
from condorscope.opensearch_client.endpoint import Endpoint
from condorscope.opensearch_client.liveness import Liveness
from condorscope.runtime.secret_files import read_password

PAGE = 2000
# Far below the 100 MB that a server takes by default.
_BULK_BYTES = 8_000_000
_CONNECT_SECONDS = _PING_SECONDS = 5
_WRITE_PATHS = ("/_bulk", "/_delete_by_query")
_SEARCH_PATHS = ("/_search", "/_search/scroll", "/_msearch", "/_count")
_FROM_A_PROXY = (HTTPStatus.BAD_GATEWAY, HTTPStatus.GATEWAY_TIMEOUT)
# By action, the status which says that it had nothing to do.
_NO_CHANGE = {"create": HTTPStatus.CONFLICT} | dict.fromkeys(
    ("delete", "update"), HTTPStatus.NOT_FOUND
)

# The library would log each failed request with a traceback, and repeat the server's warnings.
logging.getLogger("opensearch").setLevel(logging.ERROR)
warnings.filterwarnings("ignore", category=opensearchpy.OpenSearchWarning)


class OpenSearchError(StoreError):
    """A request failed. `answer` is the server's JSON, if it sent any."""

    def __init__(
        self, endpoint: Endpoint, cause: Cause, detail: object, answer: Json | None = None
    ) -> None:
        super().__init__(Failure(cause, f"{endpoint.url}: {detail}"[:500]))
        self.answer = answer


@contextmanager
def tolerating(text: str) -> Iterator[None]:
    """Suppresses a refusal whose answer contains `text`, such as the name of an error type."""
    try:
        yield
    except OpenSearchError as error:
        if text not in str(error.answer):
            raise


class _AsciiSerializer(opensearchpy.JSONSerializer):
    """Escapes all but ASCII. The library's own would send a lone surrogate as invalid UTF-8."""

    def dumps(self, data: Any) -> Any:
        return data if isinstance(data, str) else json.dumps(data, separators=(",", ":"))


class _CheckedTransport(opensearchpy.Transport):
    """Signs each request of the library, and raises our errors for all but a whole answer.

    A request that passes a `request_timeout` of its own raises LimitExceeded.
    """

    def __init__(
        self, hosts: Any, endpoint: Endpoint, seconds: float, liveness: Liveness, **options: Any
    ) -> None:
        super().__init__(hosts, **options)
        self._endpoint, self._seconds, self._liveness = endpoint, seconds, liveness

    def ping(self) -> Failure | None:
        """Returns why the server gives no answer at all. A refusal is an answer."""
        try:
            super().perform_request(
                "GET", "/", timeout=_PING_SECONDS, headers=self._authorization()
            )
        except opensearchpy.ConnectionTimeout:
            said = f"no answer within {_PING_SECONDS} s"
            return OpenSearchError(self._endpoint, Cause.NO_CONNECTION, said).failure
        except opensearchpy.TransportError as error:
            is_gone = isinstance(error, opensearchpy.ConnectionError)
            if is_gone or error.status_code in _FROM_A_PROXY:
                return self._explained(error).failure
        except opensearchpy.SerializationError:
            pass
        return None

    def perform_request(  # type: ignore[override]
        self, method: str, url: str, params: Json, headers: Json, body: Any = None
    ) -> Json:
        own_limit = params.pop("request_timeout", None)
        seconds = own_limit or self._seconds
        # urllib3 applies the limit for connecting to sending the body too.
        to_connect = seconds if url.endswith("/_bulk") else _CONNECT_SECONDS
        timeout: Any = Timeout(connect=to_connect, read=seconds)
        headers = headers | self._authorization()
        request = partial(
            super().perform_request, method, url, params, body, timeout, headers=headers
        )
        self._liveness.require()
        try:
            # A write is waited for, since one that was given up could land after its repeat.
            answer = request() if url.endswith(_WRITE_PATHS) else self._liveness.call(request)
        except opensearchpy.SerializationError:
            answer = None
        except opensearchpy.TransportError as error:
            if own_limit and isinstance(error, opensearchpy.ConnectionTimeout):
                raise LimitExceeded(TIME_LIMIT) from None
            raise self._explained(error) from None
        if not isinstance(answer, dict):
            said = "it answers, but not as OpenSearch"
            raise OpenSearchError(self._endpoint, Cause.NO_CONNECTION, said)
        if url.endswith(_SEARCH_PATHS):
            for part in answer.get("responses", [answer]):
                self._require_whole(part)
        return answer

    def _authorization(self) -> dict[str, str]:
        """Reads the password each time, so that a new one needs no restart."""
        name, file = self._endpoint.username, self._endpoint.password_file
        if not name:
            return {}
        try:
            credentials = f"{name}:{read_password(file) if file else ''}"
        except OSError as error:
            said = f"cannot read {file}: {error.strerror}"
            raise OpenSearchError(self._endpoint, Cause.CREDENTIALS, said) from None
        return {"authorization": f"Basic {base64.b64encode(credentials.encode()).decode()}"}

    def _explained(self, error: opensearchpy.TransportError) -> OpenSearchError:
        endpoint, status, info = self._endpoint, error.status_code, error.info
        if isinstance(error, opensearchpy.ConnectionError):
            # urllib3's own text has the addresses of its objects, which the system's has not.
            said = str(getattr(info, "__cause__", None) or info)
            distrusted = "CERTIFICATE_VERIFY_FAILED" in said
            cause = Cause.CERTIFICATE if distrusted else Cause.NO_CONNECTION
            return OpenSearchError(endpoint, cause, said)
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            return OpenSearchError(endpoint, Cause.CREDENTIALS, f"{status} {_reason(info)}")
        if not isinstance(info, dict):
            said = f"it answers {status}, and not as OpenSearch"
            return OpenSearchError(endpoint, Cause.NO_CONNECTION, said)
        return OpenSearchError(endpoint, Cause.REJECTED, f"{status} {_reason(info)}", info)

    def _require_whole(self, answer: Json) -> None:
        if answer.get("timed_out"):
            raise LimitExceeded(TIME_LIMIT)
        if "error" in answer:
            raise OpenSearchError(self._endpoint, Cause.REJECTED, _reason(answer))
        shards = answer.get("_shards", {})
        if shards.get("failed") or shards.get("successful", 0) < shards.get("total", 0):
            raise OpenSearchError(self._endpoint, Cause.REJECTED, "some shards gave no answer")


class OpenSearchClient:
    """A connection to one server. Every call raises StoreError or LimitExceeded if it fails."""

    def __init__(self, endpoint: Endpoint, seconds: float = 120) -> None:
        self._endpoint, self._seconds = endpoint, seconds
        self.liveness = Liveness(self._ping)

    def _ping(self) -> Failure | None:
        try:
            return cast(_CheckedTransport, self.api.transport).ping()
        except StoreError as error:
            return error.failure

    @cached_property
    def api(self) -> opensearchpy.OpenSearch:
        """The library's client. It is made on first use, so that a bad CA file fails a request."""
        endpoint, url = self._endpoint, urlsplit(self._endpoint.url)
        try:
            trust = ssl.create_default_context(cafile=endpoint.ca_file)
        except OSError as error:
            said = f"cannot use {endpoint.ca_file}: {error.strerror}"
            raise OpenSearchError(endpoint, Cause.CERTIFICATE, said) from None
        use_ssl = url.scheme == "https"
        # Given a URL with no port, the library would take 9200 for http.
        port = url.port or (443 if use_ssl else 80)
        return opensearchpy.OpenSearch(
            [{"host": url.hostname, "port": port, "use_ssl": use_ssl, "url_prefix": url.path}],
            transport_class=_CheckedTransport,
            endpoint=endpoint,
            seconds=self._seconds,
            liveness=self.liveness,
            ssl_context=trust,
            serializer=_AsciiSerializer(),
            pool_maxsize=100,
            # The callers know what can be repeated, and when.
            max_retries=0,
        )

    def close(self) -> None:
        if "api" in vars(self):
            self.api.close()

    def create_index(self, name: str, body: Json | None = None) -> None:
        """Makes an index, unless it is there."""
        with tolerating("resource_already_exists_exception"):
            self.api.indices.create(index=name, body=body)

    def search(self, index: str | None, body: Json, seconds: float | None = None) -> Json:
        """Runs one search. `index` is None if the body names a point in time."""
        body = body | {"timeout": f"{int(seconds * 1000)}ms"} if seconds else body
        limit = seconds and seconds + 5
        answer: Json = self.api.search(index=index, body=body, request_timeout=limit)
        return answer

    def search_each(self, index: str, bodies: Sequence[Json], seconds: float | None) -> list[Json]:
        """Runs several searches in one request, and returns their answers in order."""
        lines = [line for body in bodies for line in ({}, body)]
        return list(self.api.msearch(index=index, body=lines, request_timeout=seconds)["responses"])

    def count(self, index: str, query: Json | None = None) -> int:
        return int(self.api.count(index=index, body=query and {"query": query})["count"])

    def pages(self, index: str, body: Json) -> Iterator[list[Json]]:
        """Yields all hits of a search as they were at its start, a page at a time."""
        hits = helpers.scan(self.api, body, scroll="10m", size=PAGE, index=index)
        try:
            while page := list(islice(hits, PAGE)):
                yield page
        finally:
            # This ends the scroll. If the server is down, the scroll expires by itself.
            with suppress(StoreError):
                hits.close()

    def hits(self, index: str, query: Json, source: object = True) -> list[Json]:
        """Returns all hits of a query. `source` chooses their fields, as `_source` does."""
        body = {"query": query, "_source": source}
        # Most answers fit one page, which spares the server a scroll.
        first: list[Json] = self.search(index, body | {"size": PAGE})["hits"]["hits"]
        if len(first) < PAGE:
            return first
        return [hit for page in self.pages(index, body) for hit in page]

    def documents(self, index: str, query: Json, source: object = True) -> list[Json]:
        """Returns the `_source` of all hits of a query."""
        return [hit["_source"] for hit in self.hits(index, query, source)]

    def try_writes(self, writes: Sequence[BulkAction], refresh: bool = True) -> list[Json]:
        """Sends writes in bulk, and returns each one's `status` and any `error`."""
        answers = helpers.streaming_bulk(
            self.api,
            writes,
            chunk_size=len(writes),
            max_chunk_bytes=_BULK_BYTES,
            raise_on_error=False,
            expand_action_callback=BulkAction.lines,
            refresh=refresh,
            filter_path="items.*.status,items.*.error",
        )
        try:
            return [answer[w.action] for w, (_, answer) in zip(writes, answers, strict=True)]
        except (KeyError, ValueError):
            said = "a bulk write was not answered item by item"
            raise OpenSearchError(self._endpoint, Cause.REJECTED, said) from None

    def write(self, writes: Sequence[BulkAction], refresh: bool = True) -> list[bool]:
        """Sends writes in bulk, and returns whether each changed anything. A refusal raises."""
        results = self.try_writes(writes, refresh)
        return [self.check(write, result) for write, result in zip(writes, results, strict=True)]

    def check(self, write: BulkAction, result: Json) -> bool:
        """Raises if the server refused a write. Otherwise returns whether it changed anything."""
        if result["status"] == _NO_CHANGE.get(write.action):
            return False
        if result["status"] >= HTTPStatus.MULTIPLE_CHOICES:
            raise OpenSearchError(self._endpoint, Cause.REJECTED, f"{write.id}: {_reason(result)}")
        return True

    def delete_matching(self, index: str, query: Json) -> None:
        body = {"query": query}
        self.api.delete_by_query(index=index, body=body, refresh=True, conflicts="proceed")


def composite_buckets(
    search: Callable[[Json], Json], sources: Sequence[Json], sums: Json
) -> Iterator[Json]:
    """Yields every bucket of a composite aggregation. `search` runs the aggregations it is given.

    A short page is not the last one: only an answer with no `after_key` is.
    """
    composite: Json = {"size": PAGE, "sources": sources}
    while True:
        found = search({"it": {"composite": composite, "aggs": sums}})["aggregations"]["it"]
        yield from found["buckets"]
        if "after_key" not in found:
            return
        composite = composite | {"after": found["after_key"]}


def _reason(answer: object) -> str:
    error = answer.get("error", "") if isinstance(answer, dict) else ""
    if not isinstance(error, Mapping):
        return str(error)
    error = (error.get("root_cause") or [error])[0]
    return f"{error.get('type')}: {error.get('reason')}"
