"""Programs that pip cannot supply."""

import shutil

import pytest


def needs(*programs):
    """Marks a test to skip, by name, where one of these programs is missing."""
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")
