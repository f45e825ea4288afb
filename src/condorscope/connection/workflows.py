"""Finds the workflow that `dag` was given: by its files, through a server, or from the schedd."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from condorscope.analysis.workflows.summary import Workflow, summarize
from condorscope.connection.target import Target
from condorscope.model.errors import UsageError
from condorscope.sources.dagman.arguments import read_arguments, values_of
from condorscope.sources.dagman.reader import DagReader
from condorscope.sources.files.decoding import DamagedFile
from condorscope.sources.files.user_files import OwnFiles

if TYPE_CHECKING:
    from condorscope.server_client import ServerClient

_COMPANION = re.compile(
    r"\.(dagman\.(out|log)|nodes\.log|condor\.sub|metrics)$|(_multi)?\.rescue[0-9]+$"
)


def _dag_file(target: str) -> str:
    if not os.path.isdir(target):
        return os.path.abspath(_COMPANION.sub("", target))
    found = sorted(map(str, Path(target).absolute().glob("*.dag")))
    started = [path for path in found if os.path.exists(path + ".dagman.out")]
    for candidates in (found, started):
        if len(candidates) == 1:
            return candidates[0]
    raise UsageError(
        f"{target} has {len(found)} files that end in .dag. Name the one that you mean."
    )


def _first_of_its_submit(path: str) -> str:
    """Where several DAG files went into one submit, the logs are named after the first."""
    if os.path.exists(path + ".dagman.out"):
        return path
    for submit_file in sorted(Path(path).parent.glob("*.condor.sub")):
        with suppress(OSError, DamagedFile), submit_file.open("rb") as file:
            others = values_of("-dag", read_arguments(file))[1:]
            if any(path.endswith("/" + os.path.normpath(other).lstrip("/")) for other in others):
                return str(submit_file).removesuffix(".condor.sub")
    return path


def dag_path(named: str) -> str:
    """The DAG file that the logs are named after, given that file, its folder or a log."""
    return _first_of_its_submit(_dag_file(named))


@contextmanager
def workflow_source(
    named: str, schedd: str | None, target: Callable[[], Target]
) -> Iterator[Callable[[], Workflow]]:
    """Gives a function that reads the workflow as it is at each call.

    `target` is called only for a job's id, since a DAG's files need no settings.
    """
    job = re.fullmatch(r"([0-9]{1,12})(?:\.([0-9]{1,12}))?", named)
    if not job or os.path.exists(named):
        reader = DagReader(OwnFiles(), dag_path(named))
        yield lambda: summarize(reader.read(), time.time())
        return
    job_id, where = f"{int(job[1])}.{int(job[2] or 0)}", target()
    with ExitStack() as stack:
        if client := where.chosen_routes(stack):
            yield _served(client, job_id, schedd)
            return
        from condorscope.analysis.workflows.lookup import direct_sources
        from condorscope.analysis.workflows.reading import workflow_of_job
        from condorscope.auth.viewer import LOCAL_USER
        from condorscope.collect.direct import open_direct_pool

        pool = stack.enter_context(open_direct_pool(where.given))

        def read() -> Workflow:
            sources = direct_sources(pool)
            found = sources.jobs.job(job_id, schedd).job
            return workflow_of_job(sources, LOCAL_USER, found).summary()

        yield read


def _served(client: "ServerClient", job_id: str, schedd: str | None) -> Callable[[], Workflow]:
    from condorscope.analysis.jobs.story import JobStory
    from condorscope.analysis.workflows.detail import WorkflowDetail
    from condorscope.analysis.workflows.keys import workflow_key

    found = client.get(JobStory, f"jobs/{job_id}", schedd=schedd).job
    parts = (quote(part, safe="") for part in (found.schedd or "-", workflow_key(found)))
    address = f"workflows/{'/'.join(parts)}"

    def read() -> Workflow:
        workflow = client.get(WorkflowDetail, address).workflow
        return replace(workflow, notes=[*workflow.notes, *(c.text for c in client.caveats)])

    return read
