"""Where agents call for work, and bring their answers."""

import asyncio

from fastapi import Request

from condorscope.collect.agents import CALL_SECONDS, AgentRegistry
from condorscope.collect.freshness import clock
from condorscope.model.agent_protocol import AgentAnswer, AgentPoll, AgentTasks
from condorscope.model.errors import Unavailable
from condorscope.web.context import Asking, Data
from condorscope.web.middleware.authentication import router

routes = router(prefix="/api/v1/agent", include_in_schema=False)
_LOOK_SECONDS = 0.05


def _agents(backend: Data) -> AgentRegistry:
    if backend.on_demand is None:
        raise Unavailable("This needs a running server. Start `condorscope serve`.")
    return backend.on_demand.agents


@routes.post("/work")
async def work(request: Request, backend: Data, viewer: Asking, call: AgentPoll) -> AgentTasks:
    """It waits a moment for a question, so that the agent need not listen on any port."""
    agents, schedds, deadline = _agents(backend), viewer.speaks_for, clock() + CALL_SECONDS
    agents.hear(schedds, call)
    while clock() < deadline and not await request.is_disconnected():
        if questions := agents.take(schedds, call.instance):
            return AgentTasks(list(schedds), questions)
        await asyncio.sleep(_LOOK_SECONDS)
    return AgentTasks(list(schedds), {})


@routes.post("/answers/{key}")
async def answer(backend: Data, viewer: Asking, key: str, given: AgentAnswer) -> None:
    _agents(backend).settle(viewer.speaks_for, key, given)
