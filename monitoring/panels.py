"""Panels and dashboards in one style, built with grafana-foundation-sdk."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as kinds
from grafana_foundation_sdk.models import dashboard as model

from condorscope.outputs.monitoring.folder import USUAL_URL
from monitoring.queries import POOL, SCHEDD

_SOURCE = model.DataSourceRef(type_val="prometheus", uid="${datasource}")
_VARIABLES = {
    "pool": ('label_values(htcondor_source_up{kind="slots"}, pool)', ""),
    "schedd": (f"label_values(htcondor_schedd_up{{{POOL}}}, schedd)", ""),
    "owner": (f"label_values(htcondor_jobs{{{SCHEDD}}}, owner)", ""),
    "host": (f"label_values(htcondor_machine_capacity_cores{{{POOL}}}, machine)", "/([^.]+)/"),
}


def _link(title: str, page: str) -> Any:
    link = dashboard.DashboardLink(title).type(model.DashboardLinkType.LINK)
    return link.url("${condorscope:raw}" + page).target_blank(True)


def _panel(panel: Any, title: str, unit: str, page: str) -> Any:
    panel.title(title).datasource(_SOURCE).unit(unit).no_value("Unknown")
    return panel.links([_link("Open in Condorscope", page)])


def figure(title: str, query: str, page: str, unit: str = "locale") -> Any:
    """An instant query, so that the last value before a gap never passes for the present."""
    panel = _panel(stat.Panel(), title, unit, page).span(4).height(4).decimals(0)
    panel.color_mode(kinds.BigValueColorMode.NONE).graph_mode(kinds.BigValueGraphMode.NONE)
    panel.reduce_options(common.ReduceDataOptions().calcs(["last"]))
    return panel.with_target(prometheus.Dataquery().ref_id("A").expr(query).instant())


def chart(title: str, queries: Mapping[str, str], page: str, unit: str = "short") -> Any:
    """`queries` are by legend."""
    panel = _panel(timeseries.Panel(), title, unit, page).span(12).height(8)
    panel.span_nulls(False).min(0).fill_opacity(10)
    legend = common.VizLegendOptions().show_legend(True).placement(kinds.LegendPlacement.BOTTOM)
    panel.legend(legend.display_mode(kinds.LegendDisplayMode.LIST))
    for letter, (name, query) in zip("ABCDEF", queries.items(), strict=False):
        target = prometheus.Dataquery().ref_id(letter).expr(query).legend_format(name)
        panel.with_target(target.range())
    return panel


def _variable(name: str) -> Any:
    query, pattern = _VARIABLES[name]
    variable = dashboard.QueryVariable(name).label(name.title()).datasource(_SOURCE).query(query)
    variable.regex(pattern).multi(True).include_all(True).all_value(".*")
    variable.current(model.VariableOption(selected=True, text=["All"], value=["$__all"]))
    return variable.refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)


def board(name: str, title: str, page: str, variables: str, panels: Sequence[Any]) -> Any:
    built = dashboard.Dashboard(f"HTCondor: {title}").uid(f"condorscope-{name}")
    built.tags(["condorscope"]).refresh("30s").time("now-6h", "now")
    built.with_variable(
        dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus")
    )
    for variable in variables.split():
        built.with_variable(_variable(variable))
    built.with_variable(dashboard.ConstantVariable("condorscope").value(USUAL_URL))
    others = dashboard.DashboardLink("HTCondor").type(model.DashboardLinkType.DASHBOARDS)
    built.link(others.tags(["condorscope"]).include_vars(True).keep_time(True))
    built.link(_link("Open in Condorscope", page))
    for number, panel in enumerate(panels, 1):
        built.with_panel(panel.id(number))
    return json.loads(JSONEncoder().encode(built.build()))
