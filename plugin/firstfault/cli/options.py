"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

Recording = Annotated[
    list[Path], typer.Argument(metavar="PATH...", help="Files or folders from the Collector's file exporter.")
]
OptionalRecording = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[PATH]...", help="Files or folders from the Collector's file exporter, or from `record`."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="A YAML file of settings.")]
ModelFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A model folder to use in place of the shipped one.")
]
Tick = Annotated[str | None, typer.Option(metavar="DURATION", help="The time that one summary covers, such as 10s.")]
Device = Annotated[str | None, typer.Option(help="auto, cpu or cuda.")]
Web = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="The page, the API and /metrics; 127.0.0.1:9464 unless set.")
]


def _fetching(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Fetching from Prometheus and Jaeger")


Prometheus = Annotated[str | None, _fetching("--prometheus", "URL", "Fetch metrics from this Prometheus.")]
Jaeger = Annotated[str | None, _fetching("--jaeger", "URL", "Fetch traces from this Jaeger.")]
From = Annotated[str | None, _fetching("--from", "TIME", "Such as '2026-03-01 03:02+01:00', Unix seconds or '2h ago'.")]
To = Annotated[str | None, _fetching("--to", "TIME", "Where the fetched data ends.")]
Selector = Annotated[str | None, _fetching("--selector", "LABELS", "Only these series, such as namespace=shop.")]
Metrics = Annotated[list[str] | None, _fetching("--metric", "NAME", "Also this metric; * is a wildcard. Repeatable.")]
Services = Annotated[list[str] | None, _fetching("--service", "NAME", "Only the traces of this service. Repeatable.")]
