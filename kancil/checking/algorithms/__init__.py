"""Checking a student's algorithm against the textbook's rule, on the very steps that it played."""
