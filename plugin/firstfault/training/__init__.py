"""Builds the shipped weights from simulated systems."""
