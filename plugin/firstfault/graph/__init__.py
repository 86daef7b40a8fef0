"""Summaries to instances, edges, and how far each is from usual."""
