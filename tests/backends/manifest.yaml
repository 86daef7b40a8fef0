# A Collector that serves OTLP metrics to Prometheus, so that the tests meet the names that the real exporter gives.
# Run collector-config/build tests/backends/manifest.yaml.
dist:
  name: otelcol-prometheus
  output_path: dist/otelcol-prometheus-src

receivers:
  - gomod: go.opentelemetry.io/collector/receiver/otlpreceiver v0.165.0

exporters:
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/exporter/prometheusexporter v0.165.0

providers:
  - gomod: go.opentelemetry.io/collector/confmap/provider/envprovider v1.71.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/fileprovider v1.71.0
