"""Searches for controllers. They only propose: gate 1 judges the file that they write."""
