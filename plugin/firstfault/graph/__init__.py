"""Instances and edges, and the evidence against each instance."""
