"""The problem file: its schema, its expressions and the built-in problems."""
