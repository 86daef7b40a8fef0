"""Who sent a record, and what its attributes, level or metric mean."""
