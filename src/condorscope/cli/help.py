"""The parts of `--help` that Typer does not make: the commands by task, and examples of each."""

from typing import Any

from typer.core import TyperGroup

COMMANDS_BY_TASK = {
    "Follow your own jobs (no server needed)": ("check", "status", "job", "why", "dag", "wait"),
    "Search and report": ("jobs", "stats", "machines", "failures", "waste", "report", "digest"),
    "Ask a running server": ("problems", "silence", "notify", "login", "logout"),
    "Run a server": ("serve", "doctor", "user", "token", "agent", "monitoring"),
    "Look after the stored history": ("import", "backup", "verify", "migrate"),
    "On a worker or a login node": ("gpu", "who", "site-check"),
}

FIRST_STEPS = (
    "To see your own jobs, run `condorscope status`. To try the pages on a simulated pool, run "
    "`condorscope serve --demo`. For a command's options and examples, add --help after its name."
)

# By command, what follows its name in each example. `gpu` writes its own help.
EXAMPLES = {
    "check": ("sim.sub", "analysis.dag", "sim.sub && condor_submit sim.sub"),
    "status": ("", "123", "--all --since 7d", "123 --failed-items > failed.txt"),
    "job": ("123.0", "123.0 --schedd ap1.example.org --json"),
    "why": ("123.0", "123", "123 --node merge"),
    "dag": ("analysis.dag", "analysis.dag --watch", "123 --nodes"),
    "wait": ("123 && ./plot.sh", "analysis.dag --timeout 7200", "123.0 --until running"),
    "jobs": (
        "'Owner == \"alice\" && ExitCode != 0' --since 7d",
        "--sort -core_hours --limit 20 --columns job_id,owner,core_hours",
        "--since 2026-01-01 --parquet jobs.parquet",
    ),
    "stats": (
        "--by owner --since 7d",
        "--by project --per month --measure gpu_hours",
        "--by owner --measure 'p90(MemoryUsage)'",
        "--of machines --by CondorVersion",
    ),
    "machines": ("", "'GPUs > 0'", "--state missing --state unwell"),
    "failures": ("", "--since 7d --by site", "--owner alice"),
    "waste": ("", "--resource memory --since 7d --owner alice"),
    "report": (
        "--by project --since 30d",
        "--by site --since 2026 --until 2027 --every month",
        "--by owner --since 1y --html report.html",
    ),
    "digest": ("", "--since 7d", "--send"),
    "problems": ("", "--since 12h", "974a68d9ca0f --acknowledge --note 'On my way'"),
    "silence": (
        "HTCondorMachineMissing node07.example.org --for 2d",
        "--subject ap1.example.org --for 2h --note Upgrade",
        "--list",
    ),
    "notify": ("--to alice@example.org", "123 --to alice@example.org --on fails,held", ""),
    "login": ("--server https://scope.example.org",),
    "logout": ("",),
    "serve": ("--demo", "", "--pool cm.example.org --config config.toml"),
    "doctor": ("", "--pool cm.example.org"),
    "user": ("add jo", "list", "remove jo"),
    "token": ("create prometheus --metrics", "create ap1 --agent ap1.example.org", "list"),
    "agent": ("--server https://scope.example.org --token-file agent-token",),
    "monitoring": ("monitoring/ --url http://scope.example.org:9888",),
    "import": ("$(condor_config_val HISTORY)*", "history.gz sim.log --data /srv/condorscope"),
    "backup": ("/backups/monday",),
    "verify": ("", "--data /backups/monday", "--repair"),
    "migrate": ("--config /etc/condorscope/config.toml",),
    "who": ("", "--pid 31337"),
    "site-check": (
        "--key grid.pub --probe slurm --partition shared",
        "--remote grid@login.example.edu --identity test_key",
    ),
}


def examples_of(name: str) -> str:
    """The end of a command's help. Typer does not reflow a paragraph that starts with `\\b`."""
    lines = (f"  condorscope {name} {example}".rstrip() for example in EXAMPLES[name])
    return "\n".join(["\b", "Examples:", *lines])


class CommandsByTask(TyperGroup):
    """Lists the commands under the headings of `COMMANDS_BY_TASK`, each with its whole summary."""

    # Typer keeps the types of these parameters private.
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for task, names in COMMANDS_BY_TASK.items():
            rows = [
                (name.ljust(width), self.commands[name].get_short_help_str(limit=200))
                for name in names
                if name in self.commands
            ]
            if rows:
                with formatter.section(task):
                    formatter.write_dl(rows)
