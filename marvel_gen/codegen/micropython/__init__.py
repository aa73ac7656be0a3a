"""The MicroPython target: a printer, and a reader that shares only its names."""
