"""firstfault names the instance that broke first."""
