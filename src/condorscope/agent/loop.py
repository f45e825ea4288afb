"""Calls the server for work until it is told to stop. The server keeps all that lasts."""

import logging
import signal
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from condorscope.agent.answers import AgentAnswerer
from condorscope.collect.workers import worker_pool
from condorscope.model.agent_protocol import AgentPoll, AgentTasks, Question
from condorscope.model.errors import NotSignedIn, UsageError, UserError
from condorscope.outputs.exports import compact_json
from condorscope.server_client import ServerClient, remote
from condorscope.settings.schema import Settings

_AT_ONCE, _RETRY_SECONDS, _LOOK_AGAIN_SECONDS = 8, 2, 5
_JSON = {"Content-Type": "application/json"}

log = logging.getLogger(__name__)


class _Agent:
    def __init__(
        self, client: ServerClient, work: AgentAnswerer, threads: ThreadPoolExecutor
    ) -> None:
        self._client, self._work, self._threads = client, work, threads
        self._call, self._looked_at = AgentPoll(uuid.uuid4().hex), 0.0

    def _answer(self, key: str, question: Question) -> None:
        content = compact_json(self._work.answer(question))
        with suppress(UserError):
            path = f"/api/v1/agent/answers/{key}"
            self._client.call(object, "POST", path, {}, content=content, headers=_JSON)

    def _call_once(self) -> None:
        content = compact_json(self._call)
        given = self._client.call(
            AgentTasks, "POST", "/api/v1/agent/work", {}, content=content, headers=_JSON
        )
        for key, question in given.questions.items():
            self._threads.submit(self._answer, key, question)
        if time.monotonic() - self._looked_at > _LOOK_AGAIN_SECONDS:
            offers, self._looked_at = self._work.offers(given.schedds), time.monotonic()
            for schedd in (name for name in offers if offers[name] != self._call.offers.get(name)):
                hint = "nothing yet. Set `history.files` or `files.folders`"
                log.info("For %s, this agent offers %s", schedd, ", ".join(offers[schedd]) or hint)
            self._call = AgentPoll(self._call.instance, offers)

    def run(self) -> None:
        trouble, has_worked = None, False
        while True:
            try:
                self._call_once()
            except UserError as error:
                if isinstance(error, NotSignedIn) and not has_worked:
                    raise
                if str(error) != trouble:
                    log.warning("%s Trying again.", trouble := str(error))
                # What was taken and never arrived is then asked again.
                self._call = AgentPoll(uuid.uuid4().hex, self._call.offers)
                time.sleep(_RETRY_SECONDS)
            else:
                if trouble:
                    log.info("The server answers again")
                trouble, has_worked = None, True


def run_agent(settings: Settings) -> None:
    """Asks the server for questions and answers them, until SIGTERM or SIGINT."""
    if settings.token_file is None:
        raise UsageError(
            "An agent needs --token-file. On the server, run "
            "`condorscope token create NAME --agent SCHEDD`, and save what it prints."
        )
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit(0))
    with (
        remote(settings, seconds=60) as client,
        ThreadPoolExecutor(_AT_ONCE) as threads,
        worker_pool(settings.workers, settings.worker_memory_mb) as workers,
    ):
        _Agent(client, AgentAnswerer(settings, workers), threads).run()
