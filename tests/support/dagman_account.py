"""What DAGMan itself says of a run, read with none of the product's code."""

import re
from collections import Counter

import classad2

_STATUSES = ["waiting", "ready", "pre", "queued", "post", "done", "failed", "futile"]
_COLUMNS = ["done", "pre", "queued", "post", "ready", "waiting", "failed", "futile"]


def node_statuses(status_file):
    """From the node status file, without the join nodes that DAGMan adds."""
    text = status_file.read_text() if status_file.exists() else ""
    ads = classad2.parseAds(text, classad2.ParserType.New) if "StatusEnd" in text else []
    found = {ad["Node"]: _STATUSES[ad["NodeStatus"]] for ad in ads if ad["Type"] == "NodeStatus"}
    return {name: status for name, status in found.items() if "_condor_join_node" not in name}


def totals(dagman_out, has_ended):
    """Its last table. At the end, its status file counts what was under way as failed."""
    tables = re.findall(r"(?:=== +){7}===\n\S+ \S+ +([\d ]+)\n", dagman_out.read_text())
    assert tables, "DAGMan has written no totals"
    figures = tables[-1]
    counts = Counter(dict(zip(_COLUMNS, map(int, figures.split()), strict=True)))
    if has_ended:
        counts["failed"] += sum(counts.pop(status) for status in ("pre", "queued", "post"))
    return dict(+counts)


def attempts(jobstate_log):
    """By DAGMan's job and node. That log gives each try of a node a number of its own."""
    tries, run, launch, is_recovering = {}, None, 0, False
    for words in map(str.split, jobstate_log.read_text().splitlines()):
        if "DAGMAN_STARTED" in words:
            run, launch = int(words[4].partition(".")[0]), launch + 1
        elif words[1] == "INTERNAL":
            is_recovering = "RECOVERY_STARTED" in words
        elif not is_recovering:
            # The numbers start again after a restart, so a job's cluster tells a try where it can.
            key = run, words[1], launch, words[-1]
            cluster = re.fullmatch(r"([1-9]\d*)\.-?\d+", words[3])
            is_own = cluster and "SCRIPT" not in words[2]
            tries[key] = (run, words[1], cluster[1]) if is_own else tries.get(key, key)
    return Counter(own[:2] for own in set(tries.values()))


def in_its_words(status):
    return "queued" if status in ("idle", "running", "held") else status


def our_totals(workflow):
    counts = Counter()
    for status, count in workflow["by_status"].items():
        counts[in_its_words(status)] += count
    return dict(+counts)


def our_statuses(workflow):
    nodes = (node for node in workflow["nodes"] if node["kind"] != "service")
    return {node["name"]: in_its_words(node["status"]) for node in nodes}
