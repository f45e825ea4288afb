"""Lists for the overview what holds now, without waiting for the rules' delays."""

from collections.abc import Iterable, Iterator, Sequence

from condorscope.analysis.pool.conditions import Finding
from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.collect.snapshot import Mode
from condorscope.problems.rule import Outcome, Rule, RuleInputs, Symptom


def _findings(rule: Rule, symptoms: Sequence[Symptom], viewer: Viewer) -> Iterator[Finding]:
    def finding(summary: str, subject: str | None, link: str) -> Finding:
        return Finding(rule.condition, summary, subject, rule.name, link)

    subjects = {(symptom.pool, symptom.subject) for symptom in symptoms}
    if rule.of_several and len(subjects) > 1:
        yield finding(f"{len(subjects):,} {rule.of_several}", None, rule.list_link)
        return
    for each in symptoms[:1] if rule.of_one else symptoms:
        is_named = policy.sees_details(viewer) and (
            not each.owner or policy.owns(viewer, each.owner)
        )
        if rule.of_one and not is_named:
            yield finding(rule.of_one, None, rule.list_link)
        elif rule.is_costly and not policy.sees_details(viewer):
            # A site's own rule, whose name and constraint are details too.
            continue
        else:
            link = (
                each.link
                if each.link.startswith("/#")
                else policy.detail_or(viewer, each.link, "/")
            )
            # That of a site's own rule holds its constraint.
            is_private = rule.has_private_evidence and "?" in link
            link = link if policy.sees_evidence(viewer, is_private) else rule.list_link
            yield finding(each.summary, each.subject, link)


def attention(outcomes: Iterable[tuple[Rule, list[Outcome]]], inputs: RuleInputs) -> list[Finding]:
    """The findings in the pools of the inputs' snapshot, in the rules' order. A replay has none."""
    snapshot, found = inputs.snapshot, list[Finding]()
    pools = {None, *(pool.name for pool in snapshot.pools), *(s.pool for s in snapshot.schedds)}
    for rule, own in outcomes if snapshot.mode is not Mode.REPLAY else ():
        symptoms = [each for each in own if isinstance(each, Symptom) and each.pool in pools]
        found += _findings(rule, symptoms, inputs.viewer)
    return found
