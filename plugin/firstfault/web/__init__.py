"""The live shell: listeners, threads and the wall clock."""
