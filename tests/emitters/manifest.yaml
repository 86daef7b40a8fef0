# A Collector that gathers the metrics of real exporters and of its host, for the tests beside this file.
# Run GOFLAGS=-tags=remove_all_sd collector-config/build tests/emitters/manifest.yaml. The tag leaves out Prometheus's
# clients for the clouds.
dist:
  name: otelcol-emitters
  output_path: dist/otelcol-emitters-src

receivers:
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/receiver/hostmetricsreceiver v0.165.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/receiver/prometheusreceiver v0.165.1

exporters:
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/exporter/fileexporter v0.165.0

providers:
  - gomod: go.opentelemetry.io/collector/confmap/provider/envprovider v1.71.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/fileprovider v1.71.0
