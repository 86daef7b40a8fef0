apiVersion: v2
name: firstfault
description: Names the instance that broke first, from OpenTelemetry traces, logs and metrics.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
keywords: [opentelemetry, observability, root-cause-analysis]
