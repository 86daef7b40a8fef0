"""Which services and signals used to arrive steadily, and are now missing."""
