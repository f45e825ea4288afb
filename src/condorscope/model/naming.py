"""Which attributes name a job's or a slot's site and project."""

from dataclasses import dataclass

from condorscope.model.ad import Ad, text
from condorscope.model.columns import AdColumns, Column

SITE_ATTRIBUTES = ("GLIDEIN_ResourceName", "GLIDEIN_Site", "Site")
PROJECT_ATTRIBUTES = ("ProjectName", "AcctGroup", "AccountingGroup")
# How a machine's attribute gets into a job's ad. What a match recorded comes first.
_IN_JOB_AD = ("MachineAttr{}0", "MATCH_EXP_JOB{}", "MATCH_EXP_JOB_{}", "MATCH_{}", "{}")
# What is left where no machine had a value to give.
_PLACEHOLDER = r"^(\$\$\(.*|Unknown|Local Job)$"


@dataclass(frozen=True)
class Naming:
    site_attributes: tuple[str, ...] = SITE_ATTRIBUTES
    project_attributes: tuple[str, ...] = PROJECT_ATTRIBUTES

    @property
    def job_attributes(self) -> tuple[str, ...]:
        return (*self._site_in_job_ad, *self.project_attributes)

    @property
    def _site_in_job_ad(self) -> list[str]:
        return [form.format(name) for name in self.site_attributes for form in _IN_JOB_AD]

    def slot_site(self, ad: Ad) -> str | None:
        return next((site for name in self.site_attributes if (site := text(ad, name))), None)

    def sites(self, ads: AdColumns) -> Column:
        found = Column.unknown(len(ads), "string")
        for values in map(ads.text, self._site_in_job_ad):
            found = found.otherwise(values.where(~values.matches(_PLACEHOLDER)))
        return found

    def projects(self, ads: AdColumns) -> Column:
        found = Column.unknown(len(ads), "string")
        for name in self.project_attributes:
            values = ads.text(name)
            if name.lower() == "accountinggroup":  # it is group.user
                values = values.extract(r"^(?P<it>.+)\.[^.]+$").otherwise(values)
            found = found.otherwise(values)
        return found
