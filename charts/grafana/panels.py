"""The parts that both dashboards are made of. They use no field overrides, which the published schema rejects."""

import json

from grafana_foundation_sdk.builders import (
    common,
    dashboard,
    prometheus,
    stat,
    timeseries,
)
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = options.DataSourceRef(type_val="prometheus", uid="${datasource}")
_COLOURS = {"healthy": "green", "learning": "blue", "partial": "yellow", "blind": "orange", "incident": "red"}
STATE = "max({})".format(" or ".join(f'{n} * firstfault_state{{state="{name}"}}' for n, name in enumerate(_COLOURS, 1)))
STATE_WORDS = [
    models.ValueMap(
        options={
            str(number): models.ValueMappingResult(text=name.capitalize(), color=colour)
            for number, (name, colour) in enumerate(_COLOURS.items(), 1)
        }
    )
]


def over_time(expression, legend, name="A"):
    return prometheus.Dataquery().expr(expression).legend_format(legend).ref_id(name).range()


def now(expression, name="A"):
    return prometheus.Dataquery().expr(expression).ref_id(name).instant()


def rows(expression, name="A"):
    return now(expression, name).format(PromQueryFormat.TABLE)


def panel(kind, title, width, height, *targets, about=""):
    built = kind.Panel().title(title).datasource(SOURCE).span(width).height(height).targets(list(targets))
    return built.description(about) if about else built


def steps(*pairs):
    found = [models.Threshold(value=value, color=colour) for value, colour in pairs]
    return dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(found)


def transform(name, **settings):
    return models.DataTransformerConfig(id_val=name, options=settings)


def lines(title, unit, *targets, about="", width=8):
    legend = common.VizLegendOptions().show_legend(True).display_mode(options.LegendDisplayMode.LIST)
    return panel(timeseries, title, width, 8, *targets, about=about).unit(unit).min(0).legend(legend)


def figure(title, width, target):
    built = panel(stat, title, width, 4, target).graph_mode(options.BigValueGraphMode.NONE)
    return built.reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))


def named(title, width, expression, legend):
    """A stat that shows a label."""
    return figure(title, width, now(expression).legend_format(legend)).text_mode(options.BigValueTextMode.NAME)


def state():
    built = figure("State", 4, now(STATE)).mappings(STATE_WORDS).no_value("Not answering")
    return built.color_mode(options.BigValueColorMode.BACKGROUND).thresholds(steps((None, "gray")))


def labelled(expression, **labels):
    for name, value in labels.items():
        expression = f'label_replace({expression}, "{name}", "{value}", "", "")'
    return expression


def board(name, about, *panels):
    built = dashboard.Dashboard(f"firstfault / {name}").uid(f"firstfault-{name.lower()}").description(about)
    built.tags(["firstfault"]).refresh("30s").time("now-30m", "now").tooltip(models.DashboardCursorSync.CROSSHAIR)
    built.with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
    others = dashboard.DashboardLink("firstfault").type(models.DashboardLinkType.DASHBOARDS).tags(["firstfault"])
    built.link(others.keep_time(True).include_vars(True))
    regions = dashboard.AnnotationTarget().type("tags").tags(["firstfault"]).limit(100).match_any(False)
    grafana = options.DataSourceRef(type_val="grafana", uid="-- Grafana --")
    built.annotation(
        dashboard.AnnotationQuery().name("Incidents").datasource(grafana).icon_color("red").target(regions)
    )
    for number, each in enumerate(panels, 1):
        built.with_panel(each.id(number))
    result = built.build()
    result.links[0].placement = None  # The SDK's default hides the link in a menu.
    return json.dumps(json.loads(JSONEncoder().encode(result)), indent=2, sort_keys=True, ensure_ascii=False) + "\n"
