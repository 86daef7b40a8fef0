"""Takes OTLP, and decides when each tick has enough of it."""
