"""The running sidecar: its loop, listeners, access, TLS and workers."""
