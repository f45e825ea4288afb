"""Groups the jobs of a file: by all that matching depends on, and by the work that they do."""

import math
import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from condorscope.analysis.check.planned_job import PlannedJob
from condorscope.sources.classad.clauses import references
from condorscope.sources.submit.lines import Place
from condorscope.sources.submit.queue_items import UNKNOWN_ITEM

# A schedd's own sizes for a job, in KiB. A startd rounds a request up to a MiB anyway.
_SIZES = ("diskusage", "imagesize", "executablesize")
# The work of these programs is in their first argument.
_INTERPRETER = re.compile(r"(ba|z|da|t?c)?sh|python[\d.]*|perl|Rscript|R|julia|java|env|node|ruby")


@dataclass
class JobSet:
    """Jobs that agree in all that matching depends on."""

    # The first one's whole ad, by names in lower case, and what to call that job.
    ad: dict[str, str]
    first: str
    places: dict[str, Place]
    queued_at: Place
    jobs: int = 0
    # False if `jobs` counts only those that were read.
    is_counted: bool = True
    # Its max_materialize.
    most_queued: int | None = None


class Work(NamedTuple):
    """What tells a job's earlier runs in the history."""

    executable: str
    # The script, if the executable is an interpreter.
    script: str
    batch: str


@dataclass
class JobSets:
    """The distinct jobs of a file. `attributes` are those that slots and policies refer to."""

    attributes: Collection[str]
    by_match: dict[object, JobSet] = field(default_factory=dict)
    # The keys of the sets that do each work.
    by_work: dict[Work, dict[object, None]] = field(default_factory=dict)

    def add(self, job: PlannedJob, first: str) -> JobSet | None:
        """Counts a job. Returns its set, or None if its match depends on what is not known."""
        ad = dict(job.ad)
        for name in _SIZES:
            if ad.get(name, "").isdecimal():
                ad[name] = str(math.ceil(int(ad[name]) / 1024) * 1024)
        names = [name for name in ad if name.startswith("request") or name in self.attributes]
        for name in names:
            found = dict.fromkeys(reference.name.lower() for reference in references(ad[name]))
            names += [other for other in found if other in ad and other not in names]
        key = frozenset((name, ad[name]) for name in names)
        if job.statement.unread or any(UNKNOWN_ITEM in value for _, value in key):
            return None
        if key not in self.by_match:
            self.by_match[key] = JobSet(ad, first, job.statement.places, job.statement.place)
            if (most := job.expanded("max_materialize")).isdecimal():
                self.by_match[key].most_queued = int(most) or None
        self.by_match[key].jobs += 1
        self.by_work.setdefault(_work_of(job), {})[key] = None
        return self.by_match[key]


def _work_of(job: PlannedJob) -> Work:
    executable, script = job.text("cmd"), ""
    if _INTERPRETER.fullmatch(os.path.basename(executable)):
        words = (job.text("args") or job.text("arguments")).split()
        script = next((word for word in words if not word.startswith("-")), "")
    return Work(executable, script, job.text("jobbatchname"))
