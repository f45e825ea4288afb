"""Batches of ads in memory, with their files in a real folder."""

from dataclasses import dataclass

from condorscope.analysis.batches.report import batch_report
from condorscope.collect.intake import AdIntake
from condorscope.collect.schedd.ad_values import ad_values
from condorscope.model.ads.ad import PlainAd
from condorscope.model.tables import rows_of
from condorscope.sources.classad.expressions import satisfies
from condorscope.sources.files.log_pages import read_log
from condorscope.sources.files.user_files import OwnFiles
from tests.support.ads import texts

NEWEST, OLDEST = (f"$CondorVersion: {release} 2026-07-12 $" for release in ("25.14.1", "23.9.6"))


@dataclass
class InputsInMemory:
    ads: list
    version: str | None
    schedd: str = "ap"

    def schedd_version(self):
        return self.version

    def ads_of(self, jobs, attributes):
        keys = {job["global_job_id"] for job in jobs}
        return ad_values([texts(*(a for a in self.ads if a["GlobalJobId"] in keys))], attributes)

    def ads_meeting(self, owner, constraint, attributes):
        meeting = (ad for ad in self.ads if satisfies(PlainAd(ad), constraint))
        return ad_values([texts(*meeting)], attributes)

    def file_page(self, owner, path, end=None):
        return read_log(OwnFiles(), path, end, None)


def report_of(ads, version=NEWEST, others=(), nodes=None):
    """`others` are the owner's jobs outside the batch."""
    rows = rows_of(AdIntake().rows(texts(*ads)))
    return batch_report(InputsInMemory([*ads, *others], version), rows, nodes)
