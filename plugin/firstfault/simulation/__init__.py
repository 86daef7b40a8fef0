"""Seeded microservice systems that emit OTLP."""
