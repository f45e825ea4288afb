"""Which attributes name a job's or a slot's site and project."""

from dataclasses import dataclass

import pyarrow as pa

from condorscope.model.ads.ad import Ad, text
from condorscope.model.ads.columns import AdColumns, Column

SITE_ATTRIBUTES = ("GLIDEIN_ResourceName", "GLIDEIN_Site", "Site")
ENTRY_POINT_ATTRIBUTES = ("GLIDEIN_Entry_Name",)
PROJECT_ATTRIBUTES = ("ProjectName", "AcctGroup", "AccountingGroup")
# How a machine's attribute gets into a job's ad. What a match recorded comes first.
_IN_JOB_AD = ("MachineAttr{}0", "MATCH_EXP_JOB{}", "MATCH_EXP_JOB_{}", "MATCH_{}", "{}")
# What is left where no machine had a value to give.
_PLACEHOLDER = r"^(\$\$\(.*|Unknown|Local Job)$"


def _in_job_ad(names: tuple[str, ...]) -> list[str]:
    return [form.format(name) for name in names for form in _IN_JOB_AD]


def _of_slot(ad: Ad, names: tuple[str, ...]) -> str | None:
    return next((value for name in names if (value := text(ad, name))), None)


def _of_jobs(ads: AdColumns, names: tuple[str, ...]) -> Column:
    found = Column.unknown(len(ads), "string")
    for values in map(ads.text, _in_job_ad(names)):
        if values.array.null_count < len(ads):
            found = found.otherwise(values.where(~values.matches(_PLACEHOLDER)))
    return found


def _group_in(submitter: str, users: list[str]) -> str | None:
    for user in users:
        if f".{submitter.lower()}".endswith(f".{user.lower()}"):
            return submitter[: -len(user)].removesuffix(".") or None
    # Both names may have dots, so with a user that the ad does not name, only a group that
    # follows the usual spelling can be told from a part of somebody's name.
    first = submitter.partition(".")[0]
    return first if first.lower().startswith("group_") else None


def accounting_groups(ads: AdColumns) -> Column:
    """Each job's group, from AccountingGroup, which is `group.user` or a user's name alone."""
    submitters = ads.text("AccountingGroup")
    if submitters.array.null_count == len(ads):
        return submitters
    users = (ads.text(name).otherwise("") for name in ("AcctGroupUser", "Owner"))
    cases = submitters.call("binary_join_element_wise", *users, "\n").array.dictionary_encode()
    groups = [
        _group_in(submitter, list(filter(None, names)))
        for submitter, *names in (case.split("\n") for case in cases.dictionary.to_pylist())
    ]
    return Column(pa.array(groups, pa.string()).take(cases.indices))


@dataclass(frozen=True)
class Naming:
    """Finds sites, entry points and projects in ads. The first attribute that is set counts."""

    site_attributes: tuple[str, ...] = SITE_ATTRIBUTES
    project_attributes: tuple[str, ...] = PROJECT_ATTRIBUTES
    entry_point_attributes: tuple[str, ...] = ENTRY_POINT_ATTRIBUTES

    @property
    def job_attributes(self) -> tuple[str, ...]:
        """The attributes to ask a schedd for, so that these can be found in its jobs' ads."""
        of_machines = (*self.site_attributes, *self.entry_point_attributes)
        return (*_in_job_ad(of_machines), *self.project_attributes, "AcctGroupUser")

    def slot_site(self, ad: Ad) -> str | None:
        return _of_slot(ad, self.site_attributes)

    def slot_entry_point(self, ad: Ad) -> str | None:
        return _of_slot(ad, self.entry_point_attributes)

    def sites(self, ads: AdColumns) -> Column:
        return _of_jobs(ads, self.site_attributes)

    def entry_points(self, ads: AdColumns) -> Column:
        return _of_jobs(ads, self.entry_point_attributes)

    def projects(self, ads: AdColumns) -> Column:
        found = Column.unknown(len(ads), "string")
        for name in self.project_attributes:
            values = accounting_groups(ads) if name.lower() == "accountinggroup" else ads.text(name)
            found = found.otherwise(values)
        return found
