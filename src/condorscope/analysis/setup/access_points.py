"""Suggestions on what the schedds record, and on how the server gets at their files."""

from shlex import quote

from condorscope.analysis.setup.suggestion import Install, SetupStep, Suggestion, some_of
from condorscope.model.agent_protocol import FILES


def _without_knob(install: Install, knob: str) -> list[str]:
    """The schedds that are known not to set it. One that hides its configuration is left out."""
    if not install.settings.history.enabled:
        return []
    return [s.name for s in install.found.schedds if s.knobs is not None and not s.knobs.get(knob)]


def _configure(schedds: list[str], line: str) -> list[SetupStep]:
    return [
        SetupStep("htcondor", f"Add to HTCondor's configuration on {some_of(schedds)}", [line]),
        SetupStep("shell", "Then run there", ["condor_reconfig"]),
    ]


def history(install: Install) -> Suggestion | None:
    if not (lacking := _without_knob(install, "HISTORY")):
        return None
    return Suggestion(
        "history",
        f"No history is written on {some_of(lacking)}, so jobs that finish there are not counted.",
        _configure(lacking, "HISTORY = $(SPOOL)/history"),
        "history.md",
    )


def attempts(install: Install) -> Suggestion | None:
    if not (lacking := _without_knob(install, "JOB_EPOCH_HISTORY")):
        return None
    return Suggestion(
        "attempts",
        f"Of a job that ran several times on {some_of(lacking)}, only the last attempt is "
        "recorded. The machines on which it failed before are unknown.",
        _configure(lacking, "JOB_EPOCH_HISTORY = $(SPOOL)/epoch_history"),
        "history.md",
    )


def job_sites(install: Install) -> Suggestion | None:
    settings = install.settings
    if not any(row["glidein"] and row["site"] for row in install.slot_groups):
        return None

    def records_sites(knobs: dict[str, str]) -> bool:
        # GlideinWMS records the site through SUBMIT_ATTRS, as JOBGLIDEIN_ResourceName.
        listed = " ".join(knobs.get(k, "") for k in ("SYSTEM_JOB_MACHINE_ATTRS", "SUBMIT_ATTRS"))
        return any(name.lower() in listed.lower() for name in settings.site_attributes)

    schedds = install.found.schedds
    lacking = [s.name for s in schedds if s.knobs is not None and not records_sites(s.knobs)]
    if not lacking:
        return None
    attributes = " ".join((*settings.site_attributes, *settings.entry_point_attributes))
    return Suggestion(
        "job_sites",
        f"The jobs of {some_of(lacking)} do not record the site of their glidein, so some of "
        "their hours cannot be credited to a site.",
        _configure(lacking, f"SYSTEM_JOB_MACHINE_ATTRS = $(SYSTEM_JOB_MACHINE_ATTRS) {attributes}"),
        "accounting.md",
    )


def agent(install: Install) -> Suggestion | None:
    settings = install.settings
    lacking = sorted(
        schedd.name
        for schedd in install.found.schedds
        if not (schedd.is_on_this_host or schedd.name in settings.history.files)
        and schedd.name not in (install.agents or {})
    )
    if not lacking:
        return None
    if install.agents is None:
        lack = f"Unless an agent runs on {some_of(lacking)},"
    else:
        lack = f"No agent runs on {some_of(lacking)}, so"
    url = settings.notify.public_url or "https://scope.example.org"
    token = f"condorscope token create {quote(lacking[0])} --agent {quote(lacking[0])} >agent-token"
    run = f"CONDORSCOPE_FILES_FOLDERS=/home condorscope agent --server {quote(url)}"
    return Suggestion(
        "agent",
        f"{lack} the server sees logs and DAG files there only on a shared disk, and reads the "
        "history by queries that can miss jobs.",
        [
            SetupStep("shell", "For each, run this here as the server's account", [token]),
            SetupStep(
                "shell",
                "Move that file to the access point, and run there",
                [f"{run} --token-file agent-token"],
            ),
        ],
        "agent.md",
    )


def files(install: Install) -> Suggestion | None:
    agents = install.agents or {}
    local = [
        schedd.name
        for schedd in install.found.schedds
        if schedd.is_on_this_host and FILES not in agents.get(schedd.name, ())
    ]
    if install.settings.files.folders or not local:
        return None
    exposed = " Without sign-in, every user of this host can then read them."
    return Suggestion(
        "files",
        f"The pages show no logs and no DAG's graph of {some_of(local)} until you name the folders "
        "that jobs are submitted from." + exposed * (install.settings.access == "local"),
        [install.add_settings("files", folders=["/home"])],
        "workflows.md",
    )
