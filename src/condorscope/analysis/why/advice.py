"""For the clauses that shut out every slot: what is on offer, and the nearest thing to ask."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from condorscope.model.ads.ad import as_number
from condorscope.model.ads.texts import Indices, Mask
from condorscope.model.units import formatting
from condorscope.sources.classad.clauses import references, sole_reference
from condorscope.sources.classad.matching import JOB, JobSlotMatcher, available_gpus

_LARGEST_SET_TRIED = 3
# The unit, the submit command, and the step to which a startd rounds a request up.
_REQUESTS = {
    "requestcpus": (" cores", "request_cpus", 1),
    "requestmemory": (" MB", "request_memory", 128),
    "requestdisk": (" KB", "request_disk", 1024),
    "requestgpus": (" GPUs", "request_gpus", 1),
}
_REQUEST_CLAUSE = re.compile(r"(?:TARGET\.)?(\w+) >= (?:MY\.)?(Request\w+)", re.IGNORECASE)
# Free disk space drifts, so a request for all of it would soon match nothing again.
_SHARE_OF_DISK = 0.95
_FEATURES = {
    "hasdocker": "runs Docker",
    "hascontainer": "runs containers",
    "hassingularity": "runs Singularity or Apptainer",
    "hasdockerurl": "can fetch a docker:// image",
    "hassif": "runs SIF images",
    "hassandboximage": "runs unpacked images",
    "hasjobdeferral": "supports deferred starts",
    "hasfiletransfer": "can transfer files",
    "hasjava": "has Java",
    "hasvm": "runs virtual machines",
    "gpus": "has a GPU",
    "availablegpus": "has a GPU",
}


def smallest_blocking_set(admits: Sequence[Mask]) -> list[int]:
    """Finds each clause that admits no slot, or else a minimal set that together admits none."""
    if alone := [number for number, mask in enumerate(admits) if not mask.any()]:
        return alone
    kinds = np.unique(np.array(admits).T, axis=0)
    selective = [number for number, mask in enumerate(admits) if not mask.all()]

    def shut_out_all(numbers: Sequence[int]) -> bool:
        return not kinds[:, list(numbers)].all(axis=1).any()

    for size in range(2, _LARGEST_SET_TRIED + 1 if len(selective) < 40 else 3):
        if found := next(filter(shut_out_all, combinations(selective, size)), None):
            return list(found)
    for number in list(selective):
        if shut_out_all(rest := [n for n in selective if n != number]):
            selective = rest
    return selective


@dataclass
class Advice:
    """Why a job matches no slot, what to change, and the attribute values that would match."""

    # What is wrong, for the summary.
    reasons: list[str] = field(default_factory=list)
    suggestions: list[str] = field(default_factory=list)
    edits: dict[str, int] = field(default_factory=dict)
    # By clause, what to write in its place. An empty text removes it.
    rewrites: dict[str, str] = field(default_factory=dict)


class Adviser:
    """Collects advice on blocking clauses. `known_names` lazily lists machines' attributes."""

    def __init__(self, pairing: JobSlotMatcher, known_names: Callable[[], list[str]]) -> None:
        self._pairing, self._slots, self._known_names = pairing, pairing.slots, known_names
        self.advice = Advice()

    def advise(self, clause: str, rows: Indices, among: str) -> Indices:
        """Adds advice on one clause, judged by the slots in `rows`, which `among` describes.

        Returns the slots that the advice would admit, so that further advice agrees with it.
        """
        for way in (self._request, self._absent_attribute, self._gpus, self._comparison):
            if (admitted := way(clause, rows, among)) is not None:
                return admitted
        self._say(f"no machine{among} meets `{clause}`", f"Change or remove `{clause}`.")
        self.advice.rewrites[clause] = ""
        return rows

    def _say(self, reason: str, suggestion: str) -> None:
        self.advice.reasons.append(reason)
        self.advice.suggestions.append(f"{reason[0].upper()}{reason[1:]}. {suggestion}")

    def _request(self, clause: str, rows: Indices, among: str) -> Indices | None:
        """Advises on a request for a resource, be it a number or an expression."""
        found = _REQUEST_CLAUSE.fullmatch(clause)
        if not found or found[2].lower() not in self._pairing.job:
            return None
        resource, request = found.groups()
        sizes = self._slots.numbers(resource.lower())[rows]
        if not (sizes > 0).any():
            return None
        usual = f" {resource}", f"request_{resource}", 1
        unit, command, step = _REQUESTS.get(request.lower(), usual)
        largest, written = float(np.nanmax(sizes)), self._pairing.job[request.lower()]
        asked, chosen = as_number(self._pairing.value(request)), largest
        reason = f"the largest machine{among} offers {formatting.count(largest)}{unit}"
        if asked is not None and asked > largest:
            reason += f"; you ask for {formatting.count(asked)}"
        else:
            lacking = self._undefined_names(written)
            wrong = f"is undefined without {lacking[0]}" if lacking else "no machine can meet"
            reason += f"; you ask for `{written}`, which {wrong}"
            chosen = float(sizes[sizes > 0].min())
        usable = chosen * _SHARE_OF_DISK if resource.lower() == "disk" else chosen
        self.advice.edits[request] = fitting = int(usable // step * step or usable)
        lead = "Ask for what it needs, and at most" if chosen == largest else "Use"
        self._say(reason, f"{lead} `{command} = {fitting}`.")
        admitted: Indices = rows[sizes >= chosen]
        return admitted

    def _undefined_names(self, expression: str) -> list[str]:
        """The attributes that an expression names, and that neither the job nor a slot has."""
        offered = (name for name, it in self._slots.ads.attributes.items() if len(it.rows))
        known = {*self._pairing.job, *offered}
        return [r.name for r in references(expression) if r.name.lower() not in known]

    def _absent_attribute(self, clause: str, rows: Indices, among: str) -> Indices | None:
        """Advises on a clause that needs a feature or an attribute which no machine has."""
        offered = self._slots.ads.attributes
        for reference in references(clause):
            name = reference.name.lower()
            in_job = name in self._pairing.job and reference.scope != "target"
            lacking = name not in offered or sole_reference(clause) is not None
            if name in _FEATURES and lacking and not in_job:
                self._say(
                    f"no machine{among} {_FEATURES[name]}",
                    "Ask the pool's admin whether one should.",
                )
                return rows
            if in_job or name in offered or reference.scope == "my" or name == "currenttime":
                continue
            quoted = re.sub(rf"(?<=[=!]=)\s*{reference.name}\b", f' "{reference.name}"', clause)
            if quoted != clause and len(meeting := self._pairing.passing([quoted], rows)):
                hint = f"Text needs quotes: `{quoted}`."
                self._say(f"no machine has the attribute {reference.name}", hint)
                self.advice.rewrites[clause] = quoted
                return meeting
            known = {known.lower(): known for known in self._known_names()}
            nearest = difflib.get_close_matches(name, known, 1, 0.7)
            hint = f"Did you mean {known[nearest[0]]}?" if nearest else f"Remove `{clause}`."
            self._say(f"no machine has the attribute {reference.name}", hint)
            self.advice.rewrites[clause] = (
                re.sub(rf"\b{reference.name}\b", known[nearest[0]], clause) if nearest else ""
            )
            return rows
        return None

    def _gpus(self, clause: str, rows: Indices, among: str) -> Indices | None:
        """Advises on a clause that tests `require_gpus`, by listing what the cards offer."""
        wanted = self._pairing.job.get("requiregpus")
        if not wanted or "requiregpus" not in clause.lower():
            return None
        codes, values = self._slots.codes("availablegpus")
        lists = [
            available_gpus(values[code].as_py())
            for code in np.unique(codes[rows])[:200]
            if code >= 0
        ]
        named = [r.name for r in references(wanted) if r.name.lower() not in self._pairing.job]
        offers = []
        for name in named:
            seen = {
                v
                for cards in lists
                for c in cards
                for k, v in c.items()
                if k.lower() == name.lower() and isinstance(v, str | int | float)
            }
            shown = ", ".join(map(str, sorted(seen, key=str, reverse=True)[:5]))
            offers.append(f"{name} is {shown}" if seen else f"none has {name}")
        count = formatting.plural(as_number(self._pairing.value("RequestGPUs")), "GPU")
        most = max(map(len, lists), default=0)
        self._say(
            f"no machine{among} has {count} with `{wanted}`",
            f"The most in one machine is {most}{'; ' if offers else ''}{'; '.join(offers)}.",
        )
        return rows

    def _comparison(self, clause: str, rows: Indices, among: str) -> Indices | None:
        """Advises on a clause that compares a slot's attribute with a value."""
        if not (found := self._pairing.slot_comparison(clause)):
            return None
        name, (_, sign, other) = found
        asked, numbers = self._pairing.value(other, JOB), self._slots.numbers(name.lower())[rows]
        if (
            sign in (">", ">=", "<", "<=")
            and as_number(asked) is not None
            and not np.isnan(numbers).all()
        ):
            best = float(np.nanmax(numbers) if ">" in sign else np.nanmin(numbers))
            self._bound(clause, name, sign, best, as_number(asked), among)
            admitted: Indices = rows[numbers == best]
            return admitted
        if sign not in ("==", "=?=", "is"):
            return None
        codes, values = self._slots.codes(name.lower())
        offered = [
            values[c].as_py() for c, _ in Counter(codes[rows].tolist()).most_common(5000) if c >= 0
        ]
        nearest = difflib.get_close_matches(f'"{asked}"', offered, 1, 0.75)
        listed = (
            f"On offer: {formatting.short_list(offered, 5)}." if offered else f"Remove `{clause}`."
        )
        self._say(
            f"no machine{among} meets `{clause}`",
            f"Did you mean {nearest[0]}?" if nearest else listed,
        )
        if nearest or not offered:
            self.advice.rewrites[clause] = f"TARGET.{name} {sign} {nearest[0]}" if nearest else ""
        return rows

    def _bound(
        self, clause: str, name: str, sign: str, best: float, asked: float | None, among: str
    ) -> None:
        """Advises on a numeric bound, given the `best` value that any slot has."""
        self.advice.rewrites[clause] = fitting = f"TARGET.{name} {sign[0]}= {best:.15g}"
        self._say(
            f"the {'highest' if '>' in sign else 'lowest'} {name} of any machine{among} is "
            f"{formatting.count(best)}; you ask for {sign} {formatting.count(asked)}",
            f"Ask for `{fitting}` instead.",
        )
