"""Hides the values in text from telemetry."""
