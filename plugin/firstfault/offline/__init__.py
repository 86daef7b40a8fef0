"""The work behind the commands that read recordings."""
