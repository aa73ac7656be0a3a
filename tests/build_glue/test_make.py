from support.builds import CHECKOUT, fails, succeeds
from support.programs import needs

import marvel_gen

pytestmark = needs("make")
EXAMPLE = CHECKOUT / "examples" / "motor_current"
MAKEFILE = """
include $(shell marvel-gen glue make)
LAW := $(call marvel_gen_controller, law, Bob's loop.toml, out dir, $(OPTIONS))
OTHER := $(call marvel_gen_controller,other,b2,out dir)
copy: $(LAW)
\tcp "$<" $@
other: $(OTHER)
"""


def test_awkward_paths_changed_options_and_lost_output(tmp_path):
    (tmp_path / "Bob's loop.toml").write_text(marvel_gen.load("oscillator").text)
    (tmp_path / "Makefile").write_text(MAKEFILE)
    succeeds("make", cwd=tmp_path)
    assert "--numbers float32" in (tmp_path / "copy").read_text()
    assert not (tmp_path / "out dir" / "other.c").exists()
    succeeds("make", "--question", cwd=tmp_path)

    (tmp_path / "out dir" / "law.h").unlink()
    succeeds("make", "-j4", "copy", "other", cwd=tmp_path)
    assert marvel_gen.check(tmp_path / "out dir").passed == ("law.cert.json", "other.cert.json")
    succeeds("make", "--question", cwd=tmp_path)

    succeeds("make", "OPTIONS=--numbers float64", cwd=tmp_path)
    assert "--numbers float64" in (tmp_path / "copy").read_text()


def test_the_example_does_not_build_without_marvel_gen():
    assert "absent did not run" in fails("make", "--dry-run", "MARVEL_GEN=./absent", cwd=EXAMPLE)
