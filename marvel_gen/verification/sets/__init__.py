"""Compiled, outward-rounded arithmetic on sets. docs/soundness.md gives the argument."""
