"""What firstfault can and cannot see, and the fix for each hole."""
