"""What the page shows of an incident."""
