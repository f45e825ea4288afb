"""Where agents call for work, and bring their answers."""

import asyncio

from fastapi import Request

from condorscope.auth import policy
from condorscope.collect.files.agents import CALL_SECONDS
from condorscope.collect.freshness import clock
from condorscope.model.agent_protocol import AgentAnswer, AgentPoll, AgentTasks
from condorscope.web.context import TheFiles, TheViewer
from condorscope.web.routing import router

routes = router(prefix="/api/v1/agent", include_in_schema=False)
_LOOK_SECONDS = 0.05


@routes.post("/work")
async def work(request: Request, files: TheFiles, viewer: TheViewer, call: AgentPoll) -> AgentTasks:
    """It waits a moment for a question, so that the agent need not listen on any port."""
    agents, schedds, deadline = (
        files.agents,
        policy.schedds_of_agent(viewer),
        clock() + CALL_SECONDS,
    )
    agents.hear(schedds, call)
    while clock() < deadline and not await request.is_disconnected():
        if questions := agents.take(schedds, call.instance):
            return AgentTasks(list(schedds), questions)
        await asyncio.sleep(_LOOK_SECONDS)
    return AgentTasks(list(schedds), {})


@routes.post("/answers/{key}")
async def answer(files: TheFiles, viewer: TheViewer, key: str, given: AgentAnswer) -> None:
    files.agents.settle(policy.schedds_of_agent(viewer), key, given)
