"""The series that are watched, what is usual for each, and how far each is from it."""
