"""Rewrites a store: from the format of an earlier release, or without the text of logs."""
