"""`condorscope monitoring`"""

from pathlib import Path
from typing import Annotated

import typer

from condorscope.cli import options
from condorscope.cli.terminal import note
from condorscope.model.errors import UsageError


def monitoring(
    destination: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to write to.")],
    url: Annotated[
        str | None,
        typer.Option(help="Condorscope's URL. By default, from the setting `server` or `listen`."),
    ] = None,
    prometheus: Annotated[
        str, typer.Option(metavar="URL", help="The URL at which Grafana reaches Prometheus.")
    ] = "http://127.0.0.1:9090",
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace existing files whose contents differ.")
    ] = False,
    as_json: options.AsJson = False,
    config: options.ConfigFile = None,
) -> None:
    """Write the configuration for Prometheus and Grafana.

    The folder gets a scrape configuration, alert rules and dashboards.
    """
    from condorscope.outputs.exports import to_json
    from condorscope.outputs.monitoring.folder import monitoring_files, write_folder
    from condorscope.problems.catalog import configured_rules
    from condorscope.settings.connections import server_url
    from condorscope.settings.load import load_settings
    from condorscope.sources.hosts.exporters import target_url

    settings, folder = load_settings({}, config), destination.expanduser().resolve()
    listening = settings.listen.replace("0.0.0.0", "127.0.0.1").replace("[::]", "[::1]")
    try:
        own, source = map(server_url, (url or settings.server or listening, prometheus))
    except ValueError as error:
        raise UsageError(f"{error}.") from None
    nodes = [
        str(target_url(target).copy_with(userinfo=b"")) for target in settings.hosts.all_targets
    ]
    files = monitoring_files(folder, own, source, nodes, configured_rules(settings).values())
    write_folder(folder, files, overwrite)
    if not nodes:
        note("The job `node` has no target. List your Node Exporters in `hosts.targets`.")
    said = (
        f"Wrote {len(files)} files. To use them:\n"
        f"  prometheus --config.file={folder}/prometheus.yml\n"
        f"  GF_PATHS_PROVISIONING={folder}/provisioning grafana server"
    )
    print(to_json({"folder": folder, "files": list(files)}) if as_json else said)
