"""The C target, as `backends.Backend` describes it."""

from marvel_gen.codegen.c.printer import print_c as write
from marvel_gen.codegen.c.reader import CCode as read

__all__ = ["CERTIFICATE_SUFFIX", "read", "write"]

CERTIFICATE_SUFFIX = ".cert.json"
