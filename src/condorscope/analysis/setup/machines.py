"""Suggestions on the workers: which there should be, where they are, and their own metrics."""

from shlex import quote

from condorscope.analysis.machines.host_targets import match_targets
from condorscope.analysis.setup.suggestion import Install, SetupStep, Suggestion, some_of
from condorscope.model.units.formatting import plural

# For more machines than this, a Prometheus is the better source than a list of targets.
_MOST_TARGETS = 12
_NO_GLIDEIN = "IS_GLIDEIN =!= true && (GLIDEIN_Site ?: GLIDEIN_ResourceName) =?= undefined"
_NODE_LIST = "/etc/condorscope/nodes.txt"
_TOPOLOGY = "/etc/condorscope/topology"


def node_list(install: Install) -> Suggestion | None:
    machines = install.settings.machines
    if machines.list or not install.own_machines:
        return None
    has_glideins = any(row["glidein"] for row in install.slot_groups)
    listing = f" -constraint '{_NO_GLIDEIN}'" * has_glideins + " -af Machine 'int(TotalCpus)'"
    commands = ["sudo mkdir -p /etc/condorscope"] + [
        f"condor_status -pool {quote(pool.collectors[0])}{listing} | sort -u"
        f" | sudo tee -a {_NODE_LIST}"
        for pool in install.found.pools
    ]
    return Suggestion(
        "node_list",
        "With no list of the machines that should be there, one that is down now is not missed, "
        f"and one that goes down is forgotten after {machines.forget_after_days:g} days.",
        [
            SetupStep("shell", "Start a list from the machines that are up", commands),
            install.add_settings("machines", list=_NODE_LIST),
        ],
        "machines.md",
    )


def host_metrics(install: Install) -> Suggestion | None:
    machines = install.own_machines
    if install.settings.hosts.are_read or not machines:
        return None
    if len(machines) <= _MOST_TARGETS:
        source = install.add_settings("hosts", targets=machines)
    else:
        source = install.add_settings("hosts", prometheus="http://prometheus.example.org:9090")
    command = "sudo apt install prometheus-node-exporter"
    return Suggestion(
        "host_metrics",
        "A machine's page shows what HTCondor allocated, but not the machine's real load and "
        "free memory.",
        [SetupStep("shell", "Install Node Exporter on each worker. On Debian", [command]), source],
        "gpus.md",
    )


def gpu_readings(install: Install) -> Suggestion | None:
    hosts, rows = install.settings.hosts, install.slot_groups
    if hosts.are_read and install.found.targets is None:
        # Prometheus did not answer, so what the workers export is unknown.
        return None
    matched = match_targets(install.found.targets or [], rows, set(), hosts.names).by_machine
    with_gpus = {row["machine"] for row in rows if row["capacity_gpus_sum"] and not row["glidein"]}
    lacking = [
        machine
        for machine in with_gpus
        if not any(target.cards or target.driver_failed for target in matched.get(machine, ()))
    ]
    if not lacking:
        return None
    unread = [machine for machine in lacking if all(t.down for t in matched.get(machine, ()))]
    first = f" First, [hosts] must reach an exporter on {some_of(unread)}." if unread else ""
    step = SetupStep(
        "shell",
        "Install Condorscope's package for workers there (docs/install.md), and run",
        ["sudo systemctl enable --now condorscope-gpu.timer"],
    )
    return Suggestion(
        "gpu_readings",
        f"The memory, load and processes of the GPUs on {some_of(lacking)} are unknown.{first}",
        [step],
        "gpus.md",
    )


def site_names(install: Install) -> Suggestion | None:
    sites = {row["site"] for row in install.slot_groups if row["site"]}
    if install.settings.accounting.names or len(sites) < 2:
        return None
    clone = f"sudo git clone --depth 1 https://github.com/opensciencegrid/topology {_TOPOLOGY}"
    return Suggestion(
        "site_names",
        f"The {plural(len(sites), 'site')} have no institution in reports, and no place on the "
        "map. For sites outside the OSG, list a CSV file of your own in place of Topology.",
        [
            SetupStep("shell", "Fetch the OSG's Topology", [clone]),
            install.add_settings("accounting", names=[_TOPOLOGY]),
        ],
        "names.md",
    )
