"""Builds the Grafana dashboards. `python -m charts.grafana` writes them into the chart."""

from pathlib import Path

from charts.grafana.health import health
from charts.grafana.incident import incident

FOLDER = Path(__file__).parent.parent / "firstfault/dashboards"
DASHBOARDS = {"incident.json": incident, "health.json": health}
