"""Requests to OpenSearch or Elasticsearch. A partial answer is an error."""

import json
import ssl
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import httpx

from condorscope.model.causes import Cause, Failure
from condorscope.model.errors import TIME_LIMIT, LimitExceeded, StoreError
from condorscope.opensearch_client.documents import BulkAction, Json
from condorscope.opensearch_client.endpoint import Endpoint
from condorscope.runtime.secret_files import read_password

PAGE = 2000
# Far below the 100 MB that a server takes by default.
_BULK_BYTES = 8_000_000
_MISSING, _CONFLICT = httpx.codes.NOT_FOUND, httpx.codes.CONFLICT


class OpenSearchClient:
    def __init__(self, endpoint: Endpoint, seconds: float = 120) -> None:
        self._endpoint, self._seconds = endpoint, seconds
        self._http: httpx.Client | None = None

    def close(self) -> None:
        if self._http:
            self._http.close()

    def failed(self, cause: Cause, detail: object) -> StoreError:
        return StoreError(Failure(cause, f"{self._endpoint.url}: {detail}"[:500]))

    def _connection(self) -> httpx.Client:
        if self._http is None:
            try:
                trust = ssl.create_default_context(cafile=self._endpoint.ca_file)
            except OSError as error:
                reason = f"cannot use {self._endpoint.ca_file}: {error.strerror}"
                raise self.failed(Cause.CERTIFICATE, reason) from None
            self._http = httpx.Client(base_url=self._endpoint.url, verify=trust, trust_env=False)
        return self._http

    def _credentials(self) -> tuple[str, str] | None:
        """Read each time, so that a new password needs no restart."""
        name, file = self._endpoint.username, self._endpoint.password_file
        try:
            return (name, read_password(file) if file else "") if name else None
        except OSError as error:
            raise self.failed(Cause.CREDENTIALS, f"cannot read {file}: {error.strerror}") from None

    def call(
        self,
        method: str,
        path: str,
        body: Json | bytes | None = None,
        *,
        tolerate: str | None = None,
        seconds: float | None = None,
        **parameters: Any,
    ) -> Json:
        """An error that has the text in `tolerate` gives an empty answer."""
        kind = "application/x-ndjson" if isinstance(body, bytes) else "application/json"
        try:
            response = self._connection().request(
                method,
                path,
                params=parameters,
                content=json.dumps(body) if isinstance(body, dict) else body,
                headers={"Content-Type": kind},
                auth=self._credentials(),
                timeout=httpx.Timeout(seconds or self._seconds, connect=5),
            )
        except httpx.HTTPError as error:
            if seconds and isinstance(error, httpx.ReadTimeout):
                raise LimitExceeded(TIME_LIMIT) from None
            distrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
            cause = Cause.CERTIFICATE if distrusted else Cause.NO_CONNECTION
            raise self.failed(cause, str(error) or "timed out") from None
        return self._answer(response, tolerate)

    def _answer(self, response: httpx.Response, tolerate: str | None) -> Json:
        status, answer = response.status_code, None
        with suppress(ValueError):
            answer = response.json()
        if status in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            raise self.failed(Cause.CREDENTIALS, f"{status} {_reason(answer)}")
        if not isinstance(answer, dict):
            raise self.failed(Cause.NO_CONNECTION, f"it answers {status}, and not as OpenSearch")
        if response.is_success:
            return answer
        if tolerate and tolerate in response.text:
            return {}
        raise self.failed(Cause.REJECTED, f"{status} {_reason(answer)}")

    def whole(self, answer: Json) -> Json:
        if answer.get("timed_out"):
            raise LimitExceeded(TIME_LIMIT)
        if "error" in answer:
            raise self.failed(Cause.REJECTED, _reason(answer))
        shards = answer.get("_shards", {})
        if shards.get("failed") or shards.get("successful", 0) < shards.get("total", 0):
            raise self.failed(Cause.REJECTED, "some shards gave no answer")
        return answer

    def search(self, index: str, body: Json, seconds: float | None = None, **more: Any) -> Json:
        path = f"/{index}/_search" if index else "/_search"
        body = body | {"timeout": f"{int(seconds * 1000)}ms"} if seconds else body
        return self.whole(self.call("POST", path, body, seconds=seconds and seconds + 5, **more))

    def search_each(self, index: str, bodies: Sequence[Json], seconds: float | None) -> list[Json]:
        lines = "".join(f"{{}}\n{json.dumps(body)}\n" for body in bodies).encode()
        answers = self.call("POST", f"/{index}/_msearch", lines, seconds=seconds)["responses"]
        return [self.whole(answer) for answer in answers]

    def pages(self, index: str, body: Json, size: int = PAGE) -> Iterator[list[Json]]:
        """All hits, as they were at the start."""
        answer = self.search(index, {"size": size, "sort": ["_doc"], **body}, scroll="10m")
        try:
            while hits := answer["hits"]["hits"]:
                yield hits
                if len(hits) < size:
                    return
                more = {"scroll": "10m", "scroll_id": answer["_scroll_id"]}
                answer = self.whole(self.call("POST", "/_search/scroll", more))
        finally:
            with suppress(StoreError, KeyError):
                self.call("DELETE", "/_search/scroll", {"scroll_id": answer["_scroll_id"]})

    def hits(self, index: str, query: Json, source: object = True) -> list[Json]:
        body = {"query": query, "_source": source}
        # Most answers fit one page, which spares the server a scroll.
        first: list[Json] = self.search(index, body | {"size": PAGE})["hits"]["hits"]
        if len(first) < PAGE:
            return first
        return [hit for page in self.pages(index, body) for hit in page]

    def documents(self, index: str, query: Json, source: object = True) -> list[Json]:
        return [hit["_source"] for hit in self.hits(index, query, source)]

    def try_writes(self, writes: Sequence[BulkAction], refresh: bool = True) -> list[Json]:
        """Each one's result."""
        results: list[Json] = []
        lines, size = [], 0
        for number, write in enumerate(writes, 1):
            text = json.dumps({write.action: {"_index": write.index_name, "_id": write.id}}) + "\n"
            if write.document is not None:
                text += json.dumps(write.document, separators=(",", ":")) + "\n"
            lines.append(text)
            size += len(text)
            if size > _BULK_BYTES or number == len(writes):
                answer = self.call(
                    "POST",
                    "/_bulk",
                    "".join(lines).encode(),
                    refresh=refresh,
                    filter_path="items.*.status,items.*.error",
                )
                results += (next(iter(item.values())) for item in answer.get("items", ()))
                lines, size = [], 0
        if len(results) != len(writes):
            raise self.failed(Cause.REJECTED, "a bulk write was not answered item by item")
        return results

    def write(self, writes: Sequence[BulkAction], refresh: bool = True) -> list[bool]:
        """For each, whether it changed anything."""
        results = self.try_writes(writes, refresh)
        return [self.took(write, result) for write, result in zip(writes, results, strict=True)]

    def took(self, write: BulkAction, result: Json) -> bool:
        needless = {"create": _CONFLICT, "delete": _MISSING, "update": _MISSING}
        if result["status"] == needless.get(write.action):
            return False
        if result["status"] >= httpx.codes.MULTIPLE_CHOICES:
            raise self.failed(Cause.REJECTED, f"{write.id}: {_reason(result)}")
        return True

    def delete_matching(self, index: str, query: Json) -> None:
        path = f"/{index}/_delete_by_query"
        self.call("POST", path, {"query": query}, refresh=True, conflicts="proceed")


def composite_buckets(
    search: Callable[[Json], Json], sources: Sequence[Json], sums: Json
) -> Iterator[Json]:
    """Every bucket of a composite aggregation. `search` runs the aggregations that it is given.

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
