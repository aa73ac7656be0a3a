"""The MicroPython target, as `backends.Backend` describes it."""

from marvel_gen.codegen.micropython.printer import print_micropython as write
from marvel_gen.codegen.micropython.reader import PythonCode as read

__all__ = ["CERTIFICATE_SUFFIX", "read", "write"]

CERTIFICATE_SUFFIX = ".py.cert.json"  # so that C of the same name can share the folder
