"""The SQLite store: its tables, migrations and recovery."""
