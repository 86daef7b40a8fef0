"""Fetches past telemetry from Prometheus and Jaeger, and writes it as a recording."""
