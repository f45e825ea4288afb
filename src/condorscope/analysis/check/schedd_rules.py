"""What a schedd does to a job as it is submitted: its transforms, requirements and limits."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from condorscope.model.ads.ad import as_flag, as_text
from condorscope.sources.classad.clauses import references
from condorscope.sources.classad.expressions import parse_expression, plain_value
from condorscope.sources.classad.to_texts import bound_ad

# The attributes that a transform's rules change, in its own syntax and in the job router's.
_CHANGED = re.compile(
    r"(?im)(?:^\s*(?:set|evalset|default|evaldefault|delete|rename)\s+|^\s*(?:copy|rename)\s+\S+\s+"
    r"|\b(?:eval_)?(?:set|delete)_)([^\s=]+)"
)


class UnmetRequirement(NamedTuple):
    """A submit requirement that a job fails."""

    name: str
    reason: str
    is_warning: bool
    # The job attributes that it tests, in lower case.
    attributes: list[str]


def _named(settings: Mapping[str, str], prefix: str) -> Iterator[tuple[str, str]]:
    for name in settings.get(f"{prefix}_NAMES", "").replace(",", " ").split():
        if text := settings.get(f"{prefix}_{name.upper()}"):
            yield name, text


def attributes_of_requirements(settings: Mapping[str, str]) -> set[str]:
    rules = _named(settings, "SUBMIT_REQUIREMENT")
    return {reference.name.lower() for _, text in rules for reference in references(text)}


def transforms_changing(settings: Mapping[str, str], attributes: Collection[str]) -> list[str]:
    """Names the transforms that may change a request, or one of these attributes."""

    def matters(target: str) -> bool:
        # A pattern or a macro can stand for any attribute.
        return target in attributes or target.startswith("request") or not target.isidentifier()

    return [
        name
        for name, text in _named(settings, "JOB_TRANSFORM")
        if any(matters(target.lower()) for target in _CHANGED.findall(text))
    ]


def unmet_requirements(
    settings: Mapping[str, str], schedd: Mapping[str, str], job: Mapping[str, str]
) -> Iterator[UnmetRequirement]:
    """Yields the schedd's submit requirements that are not true of a job. It runs in a worker."""
    own, target = bound_ad(dict(schedd)).classad, bound_ad(dict(job)).classad

    def value(expression: str, unparsed: object = None) -> object:
        try:
            return plain_value(parse_expression(expression), own, target)
        except ValueError:
            return unparsed

    for name, text in _named(settings, "SUBMIT_REQUIREMENT"):
        # A schedd ignores one that it cannot parse.
        if not as_flag(value(text, unparsed=True)):
            prefix = f"SUBMIT_REQUIREMENT_{name.upper()}"
            reason = as_text(value(settings.get(f"{prefix}_REASON", "undefined")))
            is_warning = bool(as_flag(value(settings.get(f"{prefix}_IS_WARNING", "false"))))
            tested = [reference.name.lower() for reference in references(text)]
            yield UnmetRequirement(name, reason or f"`{text}` is not true.", is_warning, tested)
