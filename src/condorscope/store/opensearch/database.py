"""The connection to the store's indices, which is set up again after each failed write."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from condorscope.model.causes import Cause, Failure
from condorscope.model.errors import StoreError
from condorscope.opensearch_client.client import OpenSearchClient
from condorscope.opensearch_client.endpoint import Endpoint
from condorscope.store.opensearch.schema import Indices, NewerFormat
from condorscope.store.opensearch.state import StateIndex
from condorscope.store.revisions import Revisions


class OpenSearchDatabase:
    """What all subjects of the store share: the client, the indices and the write lock.

    `recover` runs before the first use, and again after a write whose outcome is not known.
    """

    def __init__(
        self, endpoint: Endpoint, prefix: str, writer: str, recover: Callable[[], None]
    ) -> None:
        self.client = OpenSearchClient(endpoint)
        self.indices = Indices(self.client, prefix)
        self.state = StateIndex(self.client, self.indices.state)
        # Tells this server's documents from those of others that share the indices.
        self.writer = writer
        self.revisions = Revisions()
        # Why the last write or attempt to connect failed, if it did.
        self._failure: Failure | None = None
        self._recover, self._write_lock, self._is_ready = recover, threading.RLock(), False

    @property
    def failure(self) -> Failure | None:
        """Why the server does not answer, or else why the last write failed."""
        return self.client.liveness.failure or self._failure

    def check(self) -> None:
        """Brings `failure` up to date. It takes a few seconds while the server is silent."""
        self.client.liveness.check()
        if self._failure:
            with suppress(StoreError):
                self.ready()

    def connect(self) -> None:
        """Runs `recover`. Raises StoreError or NewerFormat."""
        try:
            self._recover()
        except StoreError as error:
            self._failure = error.failure
            raise
        self._is_ready = True
        # Connecting again says nothing of a write that was refused.
        if self._failure and self._failure.cause is not Cause.REJECTED:
            self._failure = None

    def ready(self) -> OpenSearchClient:
        """Returns the client, after connecting if that is due. Every read begins with this."""
        self.client.liveness.require()
        if not self._is_ready:
            # A write may hang for minutes, and a reader should not.
            if not self._write_lock.acquire(timeout=10):
                raise StoreError(self.failure or Failure(Cause.NO_CONNECTION))
            try:
                if not self._is_ready:
                    self.connect()
            except NewerFormat as error:
                self._failure = Failure(Cause.STORE, str(error))
                raise StoreError(self._failure) from None
            finally:
                self._write_lock.release()
        return self.client

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Holds the write lock, and records a failure."""
        self.client.liveness.require()
        with self._write_lock:
            try:
                self.ready()
                yield
            except StoreError as error:
                self._failure, self._is_ready = error.failure, False
                raise
            self._failure = None
