"""A lab of real services in four languages, with real faults, that tests firstfault from outside. See docs/lab.md."""
