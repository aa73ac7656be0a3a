"""Small problems, written as dictionaries."""

import tomlkit

import marvel_gen


def problem(spec, initial, program="u = 0", period=0.1, steps=10, ode=None, update=None, **more):
    """`more` holds whole tables such as `sensors`, or keys of [plant] or [controller]."""
    plant = {"period": period, "inputs": ["u"], "ode" if ode else "update": ode or update}
    plant |= {k: more.pop(k) for k in ("let", "parameters", "disturbances", "latency") if k in more}
    controller = {"program": program}
    controller |= {key: more.pop(key) for key in ("memory", "branches") if key in more}
    spec = {
        "steps": steps,
        **({"safe": spec} if isinstance(spec, str) else spec),
        "initial": initial,
    }
    return marvel_gen.loads(
        tomlkit.dumps({"plant": plant, "spec": spec, "controller": controller, **more})
    )
