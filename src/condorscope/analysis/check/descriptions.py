"""Checks each job of a submit description. It runs in a worker, in the folder of the submit."""

import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from condorscope.analysis.check import slips, spelling
from condorscope.analysis.check.findings import SubmitFindings
from condorscope.analysis.check.job_sets import JobSets
from condorscope.analysis.check.paths import PathFault, head_of, path_faults, remaps_of, shown
from condorscope.analysis.check.planned_job import PlannedJob
from condorscope.analysis.check.units import doubtful_units
from condorscope.model.units.formatting import plural
from condorscope.sources.classad.literals import written
from condorscope.sources.submit.command_names import COMMAND_NAMES
from condorscope.sources.submit.description import QueueStatement, queue_statements
from condorscope.sources.submit.job_ads import JobAdMaker, SubmitMessage, job_ad_maker
from condorscope.sources.submit.lines import Place, SubmitLine, SubmitRefusal
from condorscope.sources.submit.queue_items import QueueItems, queue_items

MOST_JOBS = 20_000
READING_SECONDS = 30
_NO_FOLDER = "No such directory: "
_FILE_NAME = re.compile(r"[\w.+-]+")


@dataclass(frozen=True)
class Description:
    """A submit description, and the macros that are set around it."""

    lines: Sequence[SubmitLine]
    place: Place
    prepended: Mapping[str, str]
    appended: Mapping[str, str] = field(default_factory=dict)
    # Where a DAG file sets those.
    places: Mapping[str, Place] = field(default_factory=dict)
    node: str | None = None
    needs_queue: bool = True


@dataclass
class FileUse:
    """What is wrong with the files that a description needs, and the files that it may make."""

    faults: list[PathFault] = field(default_factory=list)
    # Each word that may be a file's name, in its outputs, its arguments and its script.
    mentions: set[str] = field(default_factory=set)
    # False if all its jobs list their outputs.
    makes_any_file: bool = False


def words_in(text: str) -> set[str]:
    return set(_FILE_NAME.findall(text))


class DescriptionChecker:
    """Checks one description after another, within one limit on jobs and on time."""

    def __init__(self, user: str, sets: JobSets, extended: Mapping[str, bool]) -> None:
        self.findings, self.sets, self.user = SubmitFindings(), sets, user
        # The commands that the schedd adds, and whether each takes text.
        self._extended = extended
        self._started, self._left = time.time(), MOST_JOBS
        self._scripts_read: set[str] = set()
        # None once a part has gone unread.
        self.jobs: int | None = 0
        # The most jobs that one description queues at once.
        self.largest_submit: tuple[int, Place] | None = None
        # Why some job is in no set, if one is not.
        self.unmatched: str | None = None

    @property
    def is_spent(self) -> bool:
        return self._left <= 0 or time.time() > self._started + READING_SECONDS

    def leave_out(self, reason: str) -> None:
        """Records that jobs were neither counted nor put in a set."""
        self.jobs, self.unmatched = None, self.unmatched or reason

    def words_of_script(self, path: str) -> set[str]:
        """Returns the words of a script, the first time that it is asked about."""
        if path in self._scripts_read:
            return set()
        self._scripts_read.add(path)
        head = head_of(path)
        return words_in(os.fsdecode(head)) if head.startswith(b"#!") else set()

    def check(self, description: Description) -> FileUse:
        """Records a description's problems, but for those of its files, which it returns."""
        use, queued, at_once, statement = FileUse(), 0, 0, None
        try:
            for statement in self._statements(description):
                if self.is_spent:
                    self._note(statement.place, "sample", "From here on, nothing was checked.")
                    self.leave_out("it is too large to check in full")
                    break
                jobs = self._cluster(statement, description, queued, use)
                is_late = {"max_materialize", "max_idle", "materialize_max_idle"}
                queued, at_once = (
                    queued + jobs,
                    at_once + jobs * is_late.isdisjoint(statement.places),
                )
                self.largest_submit = max(
                    self.largest_submit or (0, statement.place),
                    (at_once, statement.place),
                    key=lambda pair: pair[0],
                )
            else:
                if statement and not statement.item_lines:
                    slips.check_last_lines(description.lines, statement.place, self.findings)
        except SubmitRefusal as refusal:
            self.findings.problems.add(refusal.place, "refused", refusal.message)
            self.leave_out("HTCondor would refuse it")
            use.makes_any_file = True
        return use

    def _note(self, place: Place, kind: str, message: str) -> None:
        self.findings.notes.add(place, kind, message)

    def _statements(self, description: Description) -> Iterator[QueueStatement]:
        given, needs_queue = description.prepended, description.needs_queue
        for found in queue_statements(description.lines, description.place, given, needs_queue):
            appended = {name.lower() for name in description.appended}
            commands = {
                n: value for n, value in found.commands.items() if n.lower() not in appended
            }
            places = {**description.places, **found.places}
            places |= {name: description.places[name] for name in appended}
            for place in found.unread[:1]:
                message = (
                    "This line takes commands from a program, which is not run. So only the "
                    "executable, the units and the spelling are checked."
                )
                self._note(place, "unchecked", message)
                self.leave_out("some of its commands come from a program")
            yield replace(found, commands={**commands, **description.appended}, places=places)

    def _items(self, statement: QueueStatement) -> QueueItems | None:
        try:
            items = queue_items(statement)
        except SubmitRefusal:
            if statement.unread:
                return None
            raise
        if items.unread:
            self._note(statement.place, "unchecked", f"Its items are not checked: {items.unread}.")
            self.jobs = None
        elif not (items.rows and items.copies):
            message = "This queue statement has no item, or a count of 0."
            self.findings.problems.add(statement.place, "no_jobs", message)
        elif items.variables and (blank := [row for row in items.rows if not items.items[row]]):
            message = (
                f"Item {blank[0] + 1:,} of its list is a blank line, for which HTCondor queues the "
                "item before it again. Remove the blank lines."
            )
            self.findings.problems.add(statement.place, "blank_item", message)
        return items

    def _cluster(
        self, statement: QueueStatement, description: Description, queued: int, use: FileUse
    ) -> int:
        """Checks the jobs of one queue statement, or an even sample. Returns how many it has."""
        if (items := self._items(statement)) is None:
            return 0
        total, checked = len(items.rows) * items.copies, 0
        wanted, owner = min(total, self._left), self.user.partition("@")[0]
        sets, first_jobs = [], list[PlannedJob]()
        with job_ad_maker(statement.commands, owner, self._started) as maker:
            is_refused = False
            while checked < wanted and not (is_refused or (checked and self.is_spent)):
                number = checked * (total - 1) // max(wanted - 1, 1)
                row, step = items.rows[number // items.copies], number % items.copies
                values = items.values(row)
                maker.set(values)
                maker.set(self._extended_attributes(statement, maker))
                ad = maker.job_ad(queued + number, row, step) or {}
                ad = {name.lower(): value for name, value in ad.items()}
                job = PlannedJob(ad, statement, maker.expanded, description.node)
                messages = maker.messages()
                self._check_job(job, [] if items.unread and not ad else messages, use)
                if ad and checked < 2 and not items.unread:
                    first_jobs.append(job)
                if ad:
                    sets.append(self.sets.add(job, _label(job, values)))
                checked, self._left, is_refused = checked + 1, self._left - 1, not ad
            # HTCondor stops at an error, and so has not used the commands that it reads later.
            unused = None if is_refused or not checked else maker.unused()
            self._check_spelling(statement, description, unused)
            if first_jobs and not statement.unread:
                node = description.node
                slips.check_macros(statement, items.variables, maker.expanded, self.findings, node)
                slips.check_shared_output(first_jobs, self.findings)
        if self.jobs is not None:
            self.jobs += total
        if is_refused or None in sets:
            is_unread = items.unread or statement.unread
            reason = "its requests come from a program" if is_unread else "HTCondor would refuse it"
            self.unmatched = self.unmatched or reason
        elif checked < total:
            message = f"Only a sample of {checked:,} of its {plural(total, 'job')} was checked."
            self._note(statement.place, "sample", message)
        for each in filter(None, sets if items.unread or checked < total else ()):
            each.is_counted = False
        return total

    def _extended_attributes(self, statement: QueueStatement, maker: JobAdMaker) -> dict[str, str]:
        """Turns the commands that only this schedd has into the attributes that they set."""
        found = {}
        for name, is_text in self._extended.items():
            if name in statement.places and (value := maker.expanded(name)):
                found[f"MY.{name}"] = written(value.strip('"')) if is_text else value
        return found

    def _check_job(self, job: PlannedJob, messages: list[SubmitMessage], use: FileUse) -> None:
        problems = self.findings.problems
        for text, is_error in () if job.statement.unread else messages:
            if text.startswith(_NO_FOLDER):
                folder = text.removeprefix(_NO_FOLDER)
                message = f"The initial folder {shown(folder)} does not exist."
                place = job.place("initialdir", "initial_dir", "iwd")
                use.faults.append(PathFault(place, "missing_folder", folder, message))
                # The other errors follow from this one.
                break
            if is_error:
                message = f"HTCondor would refuse it: {text}"
                problems.add(job.place_of_message(text), "refused", message, node=job.node)
            elif "did you mean" not in text:
                self._note(job.place_of_message(text), "warning", f"HTCondor warns: {text}")
        for command, value, message in doubtful_units(job):
            problems.add(job.place(command), "doubtful_unit", message, value, job.node)
        if not job.ad:
            use.makes_any_file = True
            return
        use.faults += path_faults(job)
        if job.node:
            outputs = ("output", "error", "log", "transfer_output_files", "arguments", "shell")
            use.mentions |= words_in(" ".join([*map(job.expanded, outputs), *remaps_of(job)]))
            use.mentions |= self.words_of_script(os.path.abspath(job.text("cmd")))
            listed = job.text("transferoutput").split(",")
            # A folder's name with a slash brings back whatever is in it.
            use.makes_any_file |= "transferoutput" not in job.ad or any(
                name.endswith("/") for name in listed
            )

    def _check_spelling(
        self, statement: QueueStatement, description: Description, unused: list[str] | None
    ) -> None:
        """`unused` has the names that HTCondor made no use of, or is None if that is unknown."""
        names = {name.lower() for name in statement.commands} & set(statement.places)
        names = {name for name in names - COMMAND_NAMES - set(self._extended) if "." not in name}
        suspects = names if unused is None else names & {name.lower() for name in unused}
        suspects = suspects | set(filter(spelling.request_meant, names))
        if suspects:
            texts = [*(line.text for line in description.lines), *statement.commands.values()]
            suspects -= spelling.macros_named(
                [text for text in texts if "$" in text or "ned" in text]
            )
        for name in sorted(suspects):
            place = statement.places[name]
            meant = spelling.request_meant(name) or spelling.command_meant(name)
            is_own = name not in description.places
            if meant and meant not in statement.places and (is_own or "_" in name):
                if unused is None and name.replace("_", "") == meant.replace("_", ""):
                    # It may be the attribute's name, which HTCondor accepts too.
                    continue
                message = f"`{name}` is no submit command. Did you mean `{meant}`?"
                self.findings.problems.add(place, "misspelt", message, name, description.node)
            elif is_own and unused is not None:
                message = f"`{name}` is no submit command, and no line uses it as a macro."
                self._note(place, "unused", message)


def _label(job: PlannedJob, values: Mapping[str, str]) -> str:
    if job.node:
        return f"node {job.node}"
    item = " ".join(values.values())[:60]
    return f"item {item}" if item else f"line {job.statement.place.line}"
