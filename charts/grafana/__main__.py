from charts.grafana import DASHBOARDS, FOLDER

for file, build in DASHBOARDS.items():
    (FOLDER / file).write_text(build(), "utf-8")
