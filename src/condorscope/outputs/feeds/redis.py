"""Pushes each job as JSON onto a Redis list or channel, as Logstash's redis input reads it."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from condorscope.model.causes import Cause
from condorscope.model.errors import SourceError
from condorscope.opensearch_client.documents import Json
from condorscope.outputs.feeds.feed import Feed, FeedInputs
from condorscope.outputs.feeds.finished_jobs import finished_jobs_feed
from condorscope.runtime.secret_files import read_password
from condorscope.settings.sections.redis_feed import RedisFeedSettings

_SECONDS = 30


def feeds(inputs: FeedInputs) -> Iterator[Feed]:
    settings = inputs.settings.redis_feed
    yield finished_jobs_feed("redis", inputs, RedisSink(settings), settings.backfill)


@dataclass(frozen=True)
class RedisSink:
    """A `Sink` that is a Redis list or channel."""

    settings: RedisFeedSettings

    @contextmanager
    def _connection(self) -> Iterator[Any]:
        settings, url = self.settings, self.settings.url or ""
        try:
            options: dict[str, Any] = {
                "username": settings.username,
                "retry": Retry(NoBackoff(), 0),
            }
            options["password"] = settings.password_file and read_password(settings.password_file)
            if settings.ca_file and url.startswith("rediss:"):
                options["ssl_ca_certs"] = str(settings.ca_file.expanduser())
            with redis.Redis.from_url(
                url, socket_timeout=_SECONDS, socket_connect_timeout=5, protocol=2, **options
            ) as connection:
                yield connection
        except (redis.AuthenticationError, redis.exceptions.NoPermissionError, OSError) as error:
            raise SourceError(Cause.CREDENTIALS, f"{url}: {error}") from None
        except (redis.ConnectionError, redis.TimeoutError) as error:
            distrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
            cause = Cause.CERTIFICATE if distrusted else Cause.NO_CONNECTION
            raise SourceError(cause, f"{url}: {error}") from None
        except redis.RedisError as error:
            raise SourceError(Cause.REJECTED, f"{url}: {str(error)[-200:]}") from None

    def _no_reader(self) -> SourceError:
        key, is_list = self.settings.key, self.settings.data_type == "list"
        said = f"the list {key} has reached `max_length`" if is_list else f"{key} has no subscriber"
        return SourceError(Cause.NO_READER, said)

    def room(self) -> int | None:
        with self._connection() as connection:
            if self.settings.data_type == "channel":
                connection.ping()
                return None
            room: int = self.settings.max_length - connection.llen(self.settings.key)
        if room <= 0:
            raise self._no_reader()
        return room

    def send(self, documents: Sequence[Json]) -> None:
        key, texts = self.settings.key, [json.dumps(document) for document in documents]
        with self._connection() as connection:
            if self.settings.data_type == "list":
                connection.rpush(key, *texts)
            elif not all(connection.publish(key, text) for text in texts):
                raise self._no_reader()
