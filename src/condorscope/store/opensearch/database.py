"""The connection to the store's indices, which is set up again after each failed write."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from condorscope.model.causes import Cause, Failure
from condorscope.model.errors import StoreError
from condorscope.opensearch_client.client import OpenSearchClient
from condorscope.opensearch_client.endpoint import Endpoint
from condorscope.store.opensearch.schema import Indices, NewerFormat
from condorscope.store.opensearch.state import StateIndex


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
        # Why the last write failed, if it did.
        self.failure: Failure | None = None
        # Rises whenever the stored jobs may have changed.
        self.revision = 0
        self._recover, self._write_lock, self._is_ready = recover, threading.RLock(), False

    def connect(self) -> None:
        """Runs `recover`. Raises StoreError or NewerFormat."""
        try:
            self._recover()
        except StoreError as error:
            self.failure = error.failure
            raise
        self._is_ready, self.failure = True, None

    def ready(self) -> OpenSearchClient:
        """Returns the client, after connecting if that is due. Every read begins with this."""
        if not self._is_ready:
            # A write may hang for minutes, and a reader should not.
            if not self._write_lock.acquire(timeout=10):
                raise StoreError(self.failure or Failure(Cause.NO_CONNECTION))
            try:
                if not self._is_ready:
                    self.connect()
            except NewerFormat as error:
                self.failure = Failure(Cause.STORE, str(error))
                raise StoreError(self.failure) from None
            finally:
                self._write_lock.release()
        return self.client

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Holds the write lock, and records a failure."""
        with self._write_lock:
            try:
                self.ready()
                yield
            except StoreError as error:
                self.failure, self._is_ready = error.failure, False
                raise
