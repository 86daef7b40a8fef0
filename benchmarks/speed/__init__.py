"""Each stage's speed, beside its peer."""
