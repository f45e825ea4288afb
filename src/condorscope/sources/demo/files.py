"""The folders of the simulated pool's users. No path in them is ever looked up on this host."""

import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import BinaryIO

from condorscope.sources.demo.dag_files import dag_files
from condorscope.sources.demo.event_logs import Entry, events_of, standard_error, standard_output
from condorscope.sources.demo.job_ads import output_stem
from condorscope.sources.demo.jobs import CLUSTER_AT_ORIGIN
from condorscope.sources.demo.pool import SimulatedPool
from condorscope.sources.demo.stories import StoryWork, story_work
from condorscope.sources.demo.timetable import Timetable, round_at
from condorscope.sources.demo.world import SimulatedWorld

# A folder's name ends in the id of the first cluster that was submitted from it.
_PATH = re.compile(r"(.*-([0-9]{1,9}))/([^/]+)")


def _work_around(world: SimulatedWorld, schedd: str, owner: str, time: int) -> Iterator[StoryWork]:
    """Yields some of an owner's work, with all that was first submitted at that time."""
    for work in story_work(world, time, time, schedd):
        if work.first_cluster.workload.owner == owner:
            yield work
    for stream in world.streams:
        if (stream.schedd, stream.workload.owner) == (schedd, owner):
            number = round_at(stream, time) + stream.pace.rounds_ahead
            table = Timetable(stream, range(number, number + 1))
            if jobs := list(table.jobs(table.has_job)):
                yield StoryWork(jobs)


@lru_cache(maxsize=2)
def _folder(
    world: SimulatedWorld, schedd: str, owner: str, path: str, cluster_id: int, now: int
) -> dict[str, list[Entry]]:
    """Returns by name what is written to the files in a folder, in the future too."""
    candidates = _work_around(world, schedd, owner, world.origin + cluster_id - CLUSTER_AT_ORIGIN)
    work = next((work for work in candidates if work.first_cluster.folder == path), None)
    if work is None or now < work.first_cluster.submitted_at:
        return {}
    if runs := [run for run in work.dag_runs if run.starts_at <= now]:
        files = dag_files(runs, now)
    else:
        files = {f"{work.first_cluster.workload.program}.log": events_of(work.jobs)}
    for job in (job for job in work.jobs if job.leaves_at <= now):
        stem = output_stem(job)
        files |= {f"{stem}.out": [standard_output(job)], f"{stem}.err": [standard_error(job)]}
    return files


@dataclass(frozen=True)
class SimulatedFiles:
    """The `Files` of one owner on one schedd, as they are at the pool's present moment."""

    pool: SimulatedPool
    schedd: str
    owner: str

    def open(self, path: str) -> BinaryIO:
        now, named = int(self.pool.as_of()), _PATH.fullmatch(path)
        if not named:
            raise FileNotFoundError(path)
        files = _folder(self.pool.world, self.schedd, self.owner, named[1], int(named[2]), now)
        if not (written := [entry for entry in files.get(named[3], ()) if entry[0] <= now]):
            raise FileNotFoundError(path)
        # The readers need a descriptor. This file has no name, so it is gone once it is closed.
        file = tempfile.TemporaryFile()  # noqa: SIM115 - the caller closes it
        file.write("".join(text for _, text in written).encode())
        file.seek(0)
        os.utime(file.fileno(), (now, written[-1][0]))
        return file
