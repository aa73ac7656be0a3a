import os
import sysconfig

import pytest
from hypothesis import settings
from support.cli import marvel_gen_cli  # noqa: F401

# The environment need not be activated for its programs to be found.
os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every program, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("MARVEL_GEN_NO_SKIPS"):
        report.outcome = "failed"
    return report
