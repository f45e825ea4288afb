"""What every route is given: the running services, and who is asking."""

from dataclasses import dataclass
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, Query, Request

from condorscope.analysis.backend import Backend
from condorscope.auth.viewer import Viewer
from condorscope.outputs.metrics.exposition import Exposition


@dataclass(frozen=True)
class Services:
    backend: Backend
    exposition: Exposition


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


Running = Annotated[Services, Depends(_services)]


async def _backend(services: Running) -> Backend:
    return services.backend


async def _viewer(request: Request) -> Viewer:
    viewer: Viewer = request.state.viewer
    return viewer


Data = Annotated[Backend, Depends(_backend)]
Asking = Annotated[Viewer, Depends(_viewer)]
Since = Annotated[str | None, Query(description="An ISO 8601 date or time, or an age such as 7d.")]
Until = Annotated[str | None, Query(description="As `since`. It is itself left out.")]
Values = Annotated[list[str], Query(default_factory=list, max_length=100)]
Offset = Annotated[int, Query(ge=0, le=10**9)]


async def _form(request: Request) -> dict[str, str]:
    return dict(parse_qsl((await request.body()).decode(errors="replace"), errors="replace"))


Form = Annotated[dict[str, str], Depends(_form)]
