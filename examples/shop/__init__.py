"""A small shop of real processes, instrumented with OpenTelemetry, that breaks on demand. `shop.Shop` runs it."""
