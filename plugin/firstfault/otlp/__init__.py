"""OTLP bytes to Arrow columns. Nothing here knows what an attribute means."""
