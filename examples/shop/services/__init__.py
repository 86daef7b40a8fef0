"""The shop's own code: what runs inside each service process."""
