"""Notices to an address cannot be delivered."""

from collections.abc import Iterator

from condorscope.model.problems import SubjectKind
from condorscope.model.units.formatting import plural
from condorscope.problems.rule import CannotTell, Limits, Outcome, Rule, RuleInputs, Symptom

_LINK = "/problems#addresses"
_OTHERS = "other addresses"


def _check(inputs: RuleInputs, limits: Limits) -> Iterator[Outcome]:
    if inputs.addresses is None:
        yield CannotTell()
        return
    others = []
    for address in (each for each in inputs.addresses if each.waiting):
        subject = address.name if address.is_admins else _OTHERS
        evidence = [
            f"The {address.shown}: {address.failure}.",
            f"It has {plural(address.waiting, 'notice')} waiting.",
        ]
        if not address.failure:
            # They have not been tried yet, as after a restart.
            yield CannotTell(subject=subject)
        elif address.is_admins:
            summary = f"Notices to the {address.name} cannot be delivered"
            yield Symptom(subject, None, summary, _LINK, evidence)
        else:
            others.append(evidence[0])
    if others:
        summary = f"Notices to {plural(len(others), 'other recipient')} cannot be delivered"
        yield Symptom(_OTHERS, None, summary, _LINK, others)


RULE = Rule(
    name="HTCondorNoticesFailing",
    about=SubjectKind.SERVER,
    meaning=__doc__,
    severity="warning",
    after_seconds=300,
    runbook=(
        "Fix the receiver or the address, and test it on the Problems page or with "
        "`condorscope doctor`. Notices wait in the outbox for up to a week."
    ),
    check=_check,
    has_private_evidence=True,
)
