"""Works out stored jobs' fields again from their ads, for both stores."""

import logging
import time
from collections.abc import Callable

import pyarrow as pa

from condorscope.model.ads.columns import AdColumns, Column, when
from condorscope.model.ads.naming import Naming, accounting_groups
from condorscope.model.ads.texts import AdTexts
from condorscope.model.jobs.job import job_table
from condorscope.model.rows import with_column

# Only `sources` may use HTCondor's library, so whoever opens a store hands this in.
Evaluator = Callable[[AdTexts], AdColumns]
# These follow from the settings and the source of the day, which the ad does not record.
_KEPT = ("global_job_id", "provisional", "pool", "site", "entry_point")
_REPORT_SECONDS = 5

log = logging.getLogger(__name__)


def _projects(stored: Column, ads: AdColumns) -> Column:
    """Keeps the stored projects, unless format 1 cut them from AccountingGroup at its last dot."""
    submitter = ads.text("AccountingGroup")
    was_cut = stored.equals(submitter.extract(r"^(?P<it>.+)\.[^.]+$").otherwise(submitter))
    for name in ("ProjectName", "AcctGroup"):
        was_cut = was_cut & ~stored.equals(ads.text(name)).otherwise(False)
    return when(was_cut, accounting_groups(ads), stored)


def recomputed(stored: pa.Table, ads: AdColumns) -> pa.Table:
    """Returns the rows that today's formulas give for stored jobs. `ads` has the ad of each."""
    jobs = job_table(ads, Naming(), time.time())
    columns = {name: Column(stored[name]) for name in _KEPT}
    columns["project"] = _projects(Column(stored["project"].combine_chunks()), ads)
    # A history holds jobs whose last status does not say that they have ended.
    has_outcome = Column(jobs["outcome"]).known()
    for name in ("status", "outcome", "finished_at"):
        columns[name] = when(has_outcome, Column(jobs[name]), Column(stored[name]))
    for name, column in columns.items():
        jobs = with_column(jobs, name, column.array)
    return jobs


class RecomputingProgress:
    """Logs how many jobs have been recomputed, every few seconds."""

    def __init__(self, total: int) -> None:
        self._total, self._done, self._reported = total, 0, time.monotonic()
        if total:
            log.info("Working out the figures of %s stored jobs again", f"{total:,}")

    def add(self, jobs: int) -> None:
        self._done += jobs
        if time.monotonic() - self._reported > _REPORT_SECONDS:
            self._reported = time.monotonic()
            log.info("%s of %s done. It is safe to stop", f"{self._done:,}", f"{self._total:,}")
