"""Columns to one small, mergeable record per tick."""
