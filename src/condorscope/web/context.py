"""What every route is given: the running services, and who is asking."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from condorscope.analysis.viewer import Viewer, viewer_for
from condorscope.collect.snapshot import Snapshot
from condorscope.outputs.metrics.exposition import Exposition
from condorscope.settings.schema import Settings


@dataclass(frozen=True)
class Services:
    settings: Settings
    snapshot: Callable[[], Snapshot]
    exposition: Exposition


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


Running = Annotated[Services, Depends(_services)]


async def _viewer(services: Running) -> Viewer:
    return viewer_for(services.settings)


Asking = Annotated[Viewer, Depends(_viewer)]
