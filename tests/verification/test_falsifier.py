import json
import time

import pytest

import marvel_gen
from marvel_gen.program.lowering import choose_build, lower
from marvel_gen.verification.falsifier import falsify

LEAVES_RANGE = "[plant.ode]\nx = '1'\n[sensors]\nx = { valid = [-1, 1] }"


def problem(plant, spec, initial="x = 0", program="u = 0", period=0.1):
    return marvel_gen.loads(
        f"[plant]\nperiod = {period}\ninputs = ['u']\n{plant}\n[spec]\n{spec}\n"
        f"[spec.initial]\n{initial}\n[controller]\nprogram = '{program}'"
    )


def search(given, thorough=True, deadline=None):
    return falsify(given, lower(given, choose_build(given)), deadline, thorough)


@pytest.mark.parametrize(
    ("name", "failure"),
    [
        ("acc", "safe"),
        ("b5", "final"),
        ("oscillator_forever", "goal"),
        ("oscillator_paper", "goal"),
        ("quadrotor", "safe"),
        ("tora_forever", "goal"),
        ("unicycle", "final"),
    ],
)
def test_the_quick_pass_refutes_each_wrong_builtin(name, failure):
    found = search(marvel_gen.load(name), thorough=False)
    assert (found.verdict, found.failure) == ("violated", failure)
    assert found.margin < 0
    assert found == search(marvel_gen.load(name), thorough=False)
    assert json.loads(json.dumps(found.to_json()))["scenario"] == found.scenario


@pytest.mark.parametrize("name", ["b1", "mountain_car", "oscillator", "pong"])
def test_a_right_builtin_is_left_alone(name):
    assert search(marvel_gen.load(name)) is None


def resonator(frequency, bound):
    """A square wave at the resonance swings x by 4/pi * 1/(2*0.02) = 31.8; a steady push by 2."""
    plant = (
        f"[plant.ode]\nx = '{frequency}*v'\nv = '{frequency}*(w - x - 0.04*v)'\n"
        "[plant.disturbances]\nw = [-1, 1]"
    )
    steps = round(3000 / frequency)
    return problem(plant, f"steps = {steps}\nsafe = 'abs(x) <= {bound}'", "x = 0\nv = 0")


@pytest.mark.parametrize("frequency", [7, 150])
def test_a_resonating_disturbance_is_caught_even_within_a_period(frequency):
    found = search(resonator(frequency, 28))
    assert found.verdict == "violated"
    assert found.margin > 28 - 31.9


def test_the_worst_noise_is_found_sample_by_sample():
    """x ends at the sum of noise*(+1 or -1), with signs in no periodic order: at most 40."""
    plant = (
        "[plant.update]\nx = 'x + (u if sin(step^2) > 0 else -u)'\n"
        "[sensors]\ny = { value = '0', noise = 1 }"
    )
    found = search(problem(plant, "steps = 40\nfinal = 'x <= 39.5'", program="u = y"))
    assert found.margin == pytest.approx(-0.5, abs=0.5)


def test_a_narrow_failure_inside_the_box_is_found_by_optimisation():
    spec = "steps = 1\nfinal = '(x - 0.3137)^2 + (y - 0.777)^2 >= 1e-5'"
    given = problem("[plant.update]\nx = 'x'\ny = 'y'", spec, "x = [0, 1]\ny = [0, 1]")
    assert search(given, thorough=False) is None
    assert search(given).scenario["initial"] == pytest.approx({"x": 0.3137, "y": 0.777}, abs=4e-3)


def test_a_brief_peak_between_samples_is_found_with_its_time():
    found = search(
        problem("[plant.ode]\nx = '0.53 - t'", "steps = 1\nsafe = 'x < 0.14044'", period=1)
    )
    assert (found.time, found.margin) == pytest.approx((0.53, -1e-5), rel=1e-2)


@pytest.mark.parametrize(
    ("update", "step"), [("0.5*x + (2 if t >= 1e6 else 0)", 10**6), ("x + 2e-5", 50_000)]
)
def test_forever_looks_far_ahead(update, step):
    spec = "steps = 10\nforever = true\nsafe = 'x <= 1'"
    found = search(problem(f"[plant.update]\nx = '{update}'", spec, period=1))
    assert found.verdict == "violated"
    assert found.step >= step


def test_a_jump_is_timed_and_keeps_its_hold():
    plant = (
        "[plant.ode]\nx = '10*(r - x)'\n[plant.parameters]\nr = { range = [-1, 1], hold = 0.73 }"
    )

    def settling(bound):
        return problem(plant, f"steps = 30\nsafe = 'since(r) < 0.3 or abs(x - r) <= {bound}'")

    assert search(settling(0.1)) is None  # 2*exp(-3) = 0.0996
    assert search(settling(0.07)).scenario["parameters"]["r"]["every"] >= 7.3


@pytest.mark.parametrize(
    ("plant", "spec", "initial"),
    [
        ("[plant.update]\nx = '(x + 1)/2'", "safe = 'x < 1'", "x = 0"),
        ("[plant.update]\nx = 'x'", "safe = '3*x <= 0.3'", "x = [0, 0.1]"),
        ("[plant.update]\nx = 'x if x + 0.2 <= 0.3 else 5'", "safe = 'x <= 1'", "x = 0.1"),
        ("[plant.update]\nx = '3*x - 0.2'", "safe = 'abs(x) <= 1'", "x = 0.1"),
        ("[plant.ode]\nx = '20*(3*x - 0.3)'", "final = 'abs(x) <= 1'", "x = 0.1"),
        ("[plant.ode]\nx = 'y'\ny = '-x'", "safe = 'x^2 + y^2 <= 1'", "x = 1\ny = 0"),
        ("[plant.ode]\nx = 'y'\ny = '-x'", "safe = 'x^2 + y^2 >= 1'", "x = 1\ny = 0"),
        ("[plant.update]\nx = 'x + 0.1'", "safe = 'x < 1.05'\ngoal = '1 <= x <= 1'", "x = 0"),
    ],
)
def test_rounding_and_integration_error_are_not_violations(plant, spec, initial):
    found = search(problem(plant, f"steps = 100\n{spec}", initial))
    assert found is None or found.verdict == "unknown"


@pytest.mark.parametrize(
    ("plant", "spec", "verdict", "failure"),
    [
        ("[plant.ode]\nx = '1 + x^2'", "final = 'x <= 1'", "violated", "escape"),
        ("[plant.update]\nx = '1e3*x + 1'", "goal = 'x <= -1'", "violated", "escape"),
        ("[plant.ode]\nx = '1 + x^2'", "safe = 'x >= -1'", "unknown", "escape"),
        ("[plant.update]\nx = 'x + log(1 - t)'", "safe = 'x <= 1'", "unknown", "undefined"),
        ("[plant.ode]\nx = 'sqrt(1 - t)'", "final = 'x <= 0'", None, None),
        (LEAVES_RANGE, "safe = 'x <= 9'", "unknown", "bad reading"),
        (LEAVES_RANGE, "safe = 'x <= 2'", "violated", "safe"),
    ],
)
def test_a_run_that_goes_astray_gets_an_honest_verdict(plant, spec, verdict, failure):
    found = search(problem(plant, f"steps = 30\n{spec}"), thorough=False)
    if verdict is None:
        assert found is None or found.verdict == "unknown"
    else:
        assert (found.verdict, found.failure) == (verdict, failure)


def test_a_passed_deadline_ends_the_search():
    assert search(marvel_gen.load("b5"), deadline=time.monotonic() - 1) is None


def test_the_summary_gives_the_amount_in_the_signal_and_not_in_seconds():
    found = search(problem("[plant.ode]\nx = '0'", "steps = 10\nsafe = 't < 0.95 or x >= 7'"))
    assert "breaks `safe` by 7 at" in found.summary and found.margin == pytest.approx(-0.05)


def test_the_summary_names_a_bad_reading_that_came_first():
    found = search(problem(LEAVES_RANGE, "steps = 30\nsafe = 'x < 2'", "x = 0.05"))
    assert found.failure == "safe"
    assert "(step 10), so the fallbacks apply: `x` = 1.05 is outside `valid`" in found.summary
