"""Printers, independent readers and the equivalence proof (gate 2)."""
