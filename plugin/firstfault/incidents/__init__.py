"""Model outputs to one incident per fault."""
