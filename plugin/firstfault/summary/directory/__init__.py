"""Who sent a record, where that takes the resources of other records to decide."""
