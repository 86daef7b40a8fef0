# The peer of span ingest: a stock Collector with its own analysis, and our processor to set beside that.
# `collector-config/build` takes this file.
dist:
  name: otelcol-peer
  output_path: dist/otelcol-peer-src

receivers:
  - gomod: go.opentelemetry.io/collector/receiver/otlpreceiver v0.165.0

processors:
  - gomod: firstfault/processor v0.1.0
    name: firstfaultprocessor
    path: plugin/processor

connectors:
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/connector/spanmetricsconnector v0.165.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/connector/servicegraphconnector v0.164.1

exporters:
  - gomod: go.opentelemetry.io/collector/exporter/otlpexporter v0.165.0

providers:
  - gomod: go.opentelemetry.io/collector/confmap/provider/envprovider v1.71.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/yamlprovider v1.71.0
