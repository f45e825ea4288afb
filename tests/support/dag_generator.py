"""Makes a DAG from a seed, out of all of DAGMan's commands, with planted failures.

It knows nothing of what should come of it. The real DAGMan says that.
"""

import random
from dataclasses import dataclass, field
from itertools import product

from tests.support.pool import OLDEST

# Each job and script is `act.sh HOW NAME PROC`. Once `mended` is there, nothing fails any more.
ACT = """#!/bin/sh
cd "$(dirname "$0")"
test "$1" = wait && { until test -e open; do sleep 1; done; exit 0; }
test "$1" = provide && { sleep 6; until test -e open; do sleep 1; done; exit 0; }
test "$1" = serve && exec sleep 900
test -e mended && exit 0
case $1 in
    fail) exit 3 ;;
    fatal) exit 7 ;;
    skip) exit 9 ;;
    crash) kill -SEGV $$ ;;
    once) test -e "$2.ran" || ! touch "$2.ran" ;;
    defer) test -e "$2.ran" || { touch "$2.ran"; exit 4; } ;;
    first) test "$3" != 0 || exit 3; sleep 8 ;;
esac
"""
_JOB_ACTS = ("ok",) * 7 + ("fail", "fatal", "crash", "once", "once")
_SCRIPT_ACTS = ("ok",) * 3 + ("fail", "once", "crash")
MIDWAY_ACTIONS = ("none", "none", "none", "halt", "remove", "restart")
RERUNS = ("none", "rescue", "rescue from", "save file", "force", "rescue file")


@dataclass
class Case:
    seed: int
    files: dict[str, str]
    # The first is the primary one.
    dags: list[str]
    options: list[str]
    midway: str
    rerun: str
    # By the last part of their names: nodes whose result is not their job's alone.
    indirect: set[str] = field(default_factory=set)


class _Writer:
    def __init__(self, seed, release, folder):
        self.dice, self.folder, self.is_new = random.Random(seed), folder, release != OLDEST
        self.files, self.indirect, self.count = {"act.sh": ACT}, set(), 0
        self.has_two_files = self.chance(0.15)

    def chance(self, share):
        return self.dice.random() < share

    def word(self, keyword):
        return self.dice.choice([keyword, keyword, keyword.lower(), keyword.title()])

    def description(self, how, queue="queue", more=""):
        universe = (
            self.dice.choice(["vanilla", "vanilla", "local"]) if how != "first" else "vanilla"
        )
        return (
            f"executable = {self.folder}/act.sh\nuniverse = {universe}\nrequest_memory = 32\n"
            f"should_transfer_files = no\narguments = {how} n{self.count} $(Process)\n"
            f"{more}{queue}\n"
        )

    def submit_file(self, how, *more):
        self.files[f"n{self.count}.sub"] = self.description(how, *more)
        return f"{self.folder}/n{self.count}.sub"

    def script(self, when, name, how):
        options = "DEFER 4 1 " if how == "defer" else ""
        options += f"DEBUG {self.folder}/scripts.out ALL " if self.chance(0.2) else ""
        run = f"{self.folder}/act.sh {how} {when}{self.count}"
        self.indirect.add(name)
        return f"{self.word('SCRIPT')} {options}{when} {name} {run}"

    def job(self, name):
        """The line that defines it, and then what else its kind needs."""
        kind = self.dice.choice(["file"] * 7 + ["inline", "named", "noop", "many", "late", "bad"])
        how, start = self.dice.choice(_JOB_ACTS), f"{self.word('JOB')} {name}"
        if kind in ("inline", "named") and self.has_two_files and not self.is_new:
            kind = "file"  # 23.9 cannot parse these in a submit of several files
        if kind == "inline":
            opening, closing = ("@=end", "@end") if self.is_new and self.chance(0.5) else "{}"
            return [f"{start} {opening}\n{self.description(how, '')}{closing}"]
        if kind == "named":
            return [
                f"SUBMIT-DESCRIPTION d{name} {{\n{self.description(how, '')}}}\n{start} d{name}"
            ]
        if kind == "bad":
            self.indirect.add(name)
            return [f"{start} missing.sub"]
        if kind == "many":
            lines = [f"{start} {self.submit_file(self.dice.choice(['ok', 'first']), 'queue 3')}"]
            if self.is_new and self.chance(0.7):
                self.indirect.add(name)
                allowed = self.dice.choice(["0 WAIT", "1", "34%", "33 %", "2 FAIL-FAST"])
                lines.append(f"TOLERANCE {name} {allowed}")
            return lines
        if kind == "late" and self.is_new:
            self.files[f"n{self.count}.sub"] = self.description(
                "ok", "queue 3", "max_materialize = 1\n"
            ).replace("local", "vanilla")
            return [f"{start} {self.folder}/n{self.count}.sub"]
        path = self.submit_file(how)
        path = f'"{path}"' if self.is_new and self.chance(0.2) else path
        return [f"{start} {path}" + (" NOOP" if kind == "noop" else "")]

    def node(self, name, may_abort):
        self.count += 1
        lines = self.job(name)
        if self.chance(0.25):
            how = self.dice.choice((*_SCRIPT_ACTS, "skip", "defer"))
            lines += [self.script("PRE", name, how), f"PRE_SKIP {name} 9"]
            # 23.9 can crash as it aborts on a PRE script's result, and is then started again.
            may_abort &= self.is_new
        if self.chance(0.25):
            lines.append(self.script("POST", name, self.dice.choice((*_SCRIPT_ACTS, "defer"))))
        rare = {
            f"RETRY {name} {self.dice.randint(0, 2)}" + " UNLESS-EXIT 7" * self.chance(0.5): 0.4,
            f"ABORT-DAG-ON {name} {self.dice.choice([3, 7])} RETURN {self.dice.choice([0, 1])}": (
                0.15 * may_abort
            ),
            f'VARS {name} a="JOB x {{" \\\n  b="#"': 0.2,
            f"PRIORITY {name} 5": 0.1,
            f"CATEGORY {name} few": 0.2,
            f"SCRIPT HOLD {name} /bin/true": 0.05,
        }
        return lines + [line for line, share in rare.items() if self.chance(share)]

    def dependency(self, parents, children):
        weak = "WEAK " if self.is_new and self.chance(0.25) else ""
        # 23.9 joins a continued line with no space of its own, and trips over a comment in it.
        gaps = [" ", " \\\n  "] + [" \\\n  # a comment\n  ", "\\\n"] * self.is_new
        gap = self.dice.choice(gaps)
        return f"{weak}{self.word('PARENT')} {' '.join(parents)}{gap}CHILD {' '.join(children)}"

    def graph(self, size, stem, depth=0):
        """Its lines, and the names of its nodes and splices in an order that its links follow."""
        lines, names = ["# made from a seed", "", "MAXJOBS few 1"], []
        for number in range(size):
            names.append(name := f"{stem}{number}")
            if depth < 2 and self.chance(0.08):
                lines.append(f"SPLICE {name} {self.part(f'{name}s', depth + 1)}")
            elif depth < 1 and self.chance(0.08):
                self.indirect.add(name)
                lines.append(f"SUBDAG EXTERNAL {name} {self.part(f'{name}d', 2, is_own=True)}")
            else:
                lines += self.node(name, may_abort=depth == 0)
        linked = set()
        for _ in range(size - 1):
            cut = self.dice.randint(1, size - 1)
            parents, children = (
                self.dice.sample(some, min(len(some), self.dice.choice([1, 1, 2])))
                for some in (names[:cut], names[cut:])
            )
            # 23.9 crashes on a dependency that is given twice.
            if self.is_new or linked.isdisjoint(product(parents, children)):
                lines.append(self.dependency(parents, children))
                linked.update(product(parents, children))
        # With two DAG files, 23.9 puts a file's number before this word too, and refuses it.
        if self.chance(0.1) and (self.is_new or not self.has_two_files):
            lines.append("RETRY ALL_NODES 1")
        return lines, names

    def part(self, stem, depth, is_own=False):
        lines = self.graph(self.dice.randint(1, 3), stem, depth)[0]
        lines += [f"NODE_STATUS_FILE {stem}.status 1 ALWAYS-UPDATE"] * is_own
        self.files[f"{stem}.dag"] = "\n".join(lines) + "\n"
        return f"{stem}.dag"

    def special(self, command, name, how, more=""):
        self.count += 1
        return f"{command} {name} {self.submit_file(how, 'queue', more)}"

    def extras(self, names):
        lines = [self.special("JOB", "gate", "wait"), self.special("JOB", "after", "ok")]
        lines += [self.special("JOB", "end", self.dice.choice(["ok", "fail"]))]
        lines += [
            "PARENT gate CHILD after",
            "PARENT after CHILD end",
            "SAVE_POINT_FILE end at.save",
        ]
        lines += [f"PARENT gate CHILD {names[-1]}"] * self.chance(0.5)
        if self.chance(0.25):
            lines.append(self.special("FINAL", "last", self.dice.choice(["ok", "fail"])))
        if self.chance(0.2):
            lines.append(self.special("SERVICE", "helper", "serve"))
        if self.chance(0.1):
            lines.append(self.special("PROVISIONER", "cloud", "provide", "+ProvisionerState = 2\n"))
        if self.chance(0.2):
            lines += [self.special("JOB", "old", "fail"), f"PARENT old CHILD {names[0]}"]
            lines[-2] += self.dice.choice([" DONE", "\nDONE old" if self.is_new else " DONE"])
        if self.chance(0.15):
            for side, pin in (("left", "PIN_OUT"), ("right", "PIN_IN")):
                own = [*self.node(f"{side}0", False), *self.node(f"{side}1", False)]
                own += (f"{pin} {side}{n} {n + 1}" for n in (0, 1))
                self.files[f"{side}.dag"] = "\n".join(own) + "\n"
                lines.append(f"SPLICE {side} {side}.dag")
            lines.append("CONNECT left right")
        # Last, since 25.14 forgets the names of splices once it has read an include.
        if self.chance(0.15):
            self.files["more.inc"] = "\n".join(self.graph(2, "inc", 2)[0]) + "\n"
            lines += ["INCLUDE more.inc"] + ["PARENT inc1 CHILD end"] * self.chance(0.3)
        return lines


def generate(seed, release, folder):
    writer = _Writer(seed, release, folder)
    dice, files = writer.dice, writer.files
    lines, names = writer.graph(dice.randint(3, 7), "n")
    lines += writer.extras(names)
    settings = ["DAGMAN_MAX_SUBMIT_ATTEMPTS = 1"]
    # DAGMan aborts on its own event for a POST script that follows a failed PRE script: 25.14
    # always, and 23.9 for a NOOP node.
    survives = not writer.is_new and "NOOP" not in "".join([*lines, *files.values()])
    settings += ["DAGMAN_ALWAYS_RUN_POST = true"] * (writer.chance(0.2) and survives)
    settings += ["DAGMAN_USE_JOIN_NODES = false"] * writer.chance(0.15)
    settings += ["DAGMAN_RESET_RETRIES_UPON_RESCUE = false"] * writer.chance(0.15)
    files["dagman.conf"] = "\n".join(settings) + "\n"
    lines += ["CONFIG dagman.conf", "NODE_STATUS_FILE status 1 ALWAYS-UPDATE", "DOT graph.dot"]
    lines += ["JOBSTATE_LOG jobstate", "SET_JOB_ATTR Seeded = true", "ENV SET SEEDED=1"]
    files["main.dag"], dags = "\n".join(lines) + "\n", ["main.dag"]
    if writer.has_two_files:
        dags.append(writer.part("second", 1))
    options = ["-maxjobs", "4"] * writer.chance(0.2) + ["-maxpre", "1"] * writer.chance(0.2)
    reruns = RERUNS if writer.is_new else RERUNS[:-1]
    # DAGMan starts no node where a rescue file says that the provisioner is done.
    reruns = ["none", "force"] if "PROVISIONER" in files["main.dag"] else reruns
    midway, text = dice.choice(MIDWAY_ACTIONS), "".join(files.values()).upper()
    # In recovery DAGMan forgets failures that are not in the nodes log, and then dies of a weak
    # child that ran after one. Nor does it learn again that a provisioner is ready.
    forgets = "PRE_SKIP" in text or "MISSING" in text
    if midway == "restart" and ((forgets and "WEAK" in text) or "PROVISIONER" in text):
        midway = "none"
    # It crashes for ever if it meets an abort again in recovery, and has a FINAL node.
    if midway == "restart" and "ABORT" in text and "FINAL" in text:
        midway = "none"
    return Case(seed, files, dags, options, midway, dice.choice(reruns), writer.indirect)
