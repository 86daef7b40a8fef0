"""Request metrics as the routes and calls of workloads that send no spans."""
