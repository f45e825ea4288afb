"""Turns ads into what the store takes: derived rows, keys, and the ads without their secrets."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from condorscope.model.ads.columns import Column, when
from condorscope.model.ads.naming import Naming
from condorscope.model.ads.secrets import without_secrets
from condorscope.model.ads.texts import AdTexts, Indices, as_mask
from condorscope.model.history import JobBatch
from condorscope.model.jobs.attempts import attempt_table
from condorscope.model.jobs.job import job_table
from condorscope.model.jobs.provisional_keys import PROVISIONAL_KEY, provisional_key
from condorscope.model.rows import with_column
from condorscope.model.vocabulary import UNKNOWN
from condorscope.sources.classad.evaluated_ads import EvaluatedAds

if TYPE_CHECKING:
    from condorscope.settings.schema import Settings


@dataclass(frozen=True)
class IntakeResult:
    """The ads that can be stored, as a batch, and an account of the others."""

    batch: JobBatch
    queued_jobs: int = 0
    other_ads: int = 0
    # Positions of job ads that do not say which job they are, or what became of it.
    unusable: Indices = field(default_factory=lambda: np.empty(0, np.int32))


@dataclass(frozen=True)
class AdIntake:
    """Derives rows from ads, by the site's settings for names and secrets."""

    naming: Naming = field(default_factory=Naming)
    keep_environment: bool = False

    @classmethod
    def of(cls, settings: Settings) -> AdIntake:
        naming = Naming(
            settings.site_attributes, settings.project_attributes, settings.entry_point_attributes
        )
        return cls(naming, settings.history.keep_environment)

    def rows(self, ads: AdTexts, pool: str | None = None) -> pa.Table:
        """Returns a `Job` row for each ad. One with no GlobalJobId gets a key from its job id."""
        evaluated = EvaluatedAds(ads)
        jobs = job_table(evaluated, self.naming, time.time())
        if jobs["global_job_id"].null_count:
            made_up = [
                job_id and provisional_key(job_id, submitted or finished)
                for job_id, submitted, finished in zip(
                    *(jobs[name].to_pylist() for name in ("job_id", "submitted_at", "finished_at")),
                    strict=True,
                )
            ]
            key = Column(jobs["global_job_id"]).otherwise(
                evaluated.text(PROVISIONAL_KEY), Column(pa.array(made_up, pa.string()))
            )
            jobs = with_column(jobs, "global_job_id", key.array)
        return with_column(jobs, "pool", pa.repeat(pa.scalar(pool, pa.string()), len(jobs)))

    def queued(self, ads: AdTexts) -> pa.Table:
        """Returns rows for jobs in a queue. These have no outcome, even if they have ended."""
        jobs = self.rows(without_secrets(ads))
        return with_column(jobs, "outcome", pa.nulls(len(jobs), pa.string()))

    def jobs(
        self, ads: AdTexts, pool: str | None = None, from_history: bool = False
    ) -> IntakeResult:
        """Picks the finished jobs out of any ads. With `from_history`, every job has finished."""
        ads = without_secrets(ads, self.keep_environment)
        jobs = self.rows(ads, pool)
        if from_history:
            jobs = _all_finished(jobs)
        kind = EvaluatedAds(ads).text("MyType").call("utf8_lower")
        finished, keyed, has_status = (
            as_mask(flags.combine_chunks())
            for flags in (
                jobs["outcome"].is_valid(),
                jobs["global_job_id"].is_valid(),
                pc.not_equal(jobs["status"], UNKNOWN),
            )
        )
        is_job = np.where(
            as_mask(kind.known().array), as_mask(kind.equals("job").array), keyed | has_status
        )
        usable = is_job & keyed & (finished | has_status)
        keep = usable & finished
        return IntakeResult(
            JobBatch(jobs.filter(keep), ads.filter(keep)),
            queued_jobs=int((usable & ~finished).sum()),
            other_ads=int((~is_job).sum()),
            unusable=np.flatnonzero(is_job & ~usable).astype(np.int32),
        )

    def attempts(self, ads: AdTexts) -> IntakeResult:
        """Turns epoch records into attempts."""
        evaluated = EvaluatedAds(without_secrets(ads))
        attempts = attempt_table(evaluated, self.naming, time.time())
        key = Column(attempts["global_job_id"]).otherwise(evaluated.text(PROVISIONAL_KEY))
        attempts = with_column(attempts, "global_job_id", key.array)
        usable = as_mask(pc.and_(key.known().array, attempts["number"].is_valid()).combine_chunks())
        unusable = np.flatnonzero(~usable).astype(np.int32)
        return IntakeResult(JobBatch(attempts=attempts.filter(usable)), unusable=unusable)


def _all_finished(jobs: pa.Table) -> pa.Table:
    """Marks every job as finished, with an unknown outcome if its last status gives none."""
    if not jobs["outcome"].null_count:
        return jobs
    left = Column(jobs["outcome"]).known()
    changes = {
        "status": when(left, Column(jobs["status"]), UNKNOWN),
        "outcome": Column(jobs["outcome"]).otherwise(UNKNOWN),
        "finished_at": Column(jobs["finished_at"]).otherwise(Column(jobs["status_since"])),
    }
    for name, column in changes.items():
        jobs = with_column(jobs, name, column.array)
    return jobs
