"""A saved stable-baselines3 agent as a numpy function, equal to `predict(deterministic=True)`."""

import base64
import io
import json
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.errors import InputError, located
from marvel_gen.synthesis.extraction.pickles import array_of, read_weights, unpickle

Layer = Callable[[Any], Any]
_EXPORT = "Export it to ONNX, or wrap its `predict` in a Python function."
_ACTIVATIONS: Mapping[str, Layer] = {
    "Tanh": np.tanh,
    "ReLU": lambda x: np.maximum(x, 0),
    "LeakyReLU": lambda x: np.maximum(x, 0.01 * x),
    "ELU": lambda x: np.maximum(x, 0) + np.expm1(np.minimum(x, 0)),
}
# By the policy's module: its default activation, and the prefixes of its layers in order.
_NETWORKS = {
    "stable_baselines3.dqn.policies": ("ReLU", ["q_net.q_net."]),
    "stable_baselines3.sac.policies": ("ReLU", ["actor.latent_pi.", "actor.mu."]),
    "stable_baselines3.td3.policies": ("ReLU", ["actor.mu."]),
    "stable_baselines3.common.policies": (
        "Tanh",
        ["mlp_extractor.shared_net.", "mlp_extractor.policy_net.", "action_net."],
    ),
}


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    with located(file=str(path)):
        try:
            yield
        except (InputError, OSError):
            raise
        except Exception as error:  # a damaged pickle can raise anything
            raise InputError(f"is not {kind} ({error!r})", "Save it again.") from error


def read_agent(path: Path, normalization: Path | None) -> Callable[[Floats], Any]:
    """A discrete agent answers with its Q-values or logits, and any other with its actions."""
    with _reading(path, "a stable-baselines3 agent"), zipfile.ZipFile(path) as archive:
        data = json.loads(archive.read("data"))
        width, layers = _network(data, read_weights(archive.read("policy.pth")))
    if normalization:
        with _reading(normalization, "a saved VecNormalize"):
            layers = _normalizer(normalization, width) + layers
    elif _was_normalized(data):
        fix = "Pass the file that `VecNormalize.save` wrote as --normalization."
        raise InputError("was trained under VecNormalize", fix)

    def policy(readings: Floats) -> Any:
        if readings.shape[1] != width:
            raise InputError(f"takes {width} inputs")
        return reduce(lambda values, layer: layer(values), layers, readings)

    return policy


def _entry(data: Mapping[str, Any], key: str) -> Any:
    entry = data.get(key)
    if isinstance(entry, dict) and ":serialized:" in entry:
        return unpickle(io.BytesIO(base64.b64decode(entry[":serialized:"])))
    return entry


def _was_normalized(data: Mapping[str, Any]) -> bool:
    """A2C and PPO keep a raw observation only under VecNormalize; the others always keep one."""
    return "gae_lambda" in data and bool(data.get("_last_original_obs"))


def _network(data: Mapping[str, Any], weights: Mapping[str, Any]) -> tuple[int, list[Layer]]:
    policy, options = _entry(data, "policy_class"), _entry(data, "policy_kwargs") or {}
    seen, actions = _entry(data, "observation_space"), _entry(data, "action_space")
    if getattr(policy, "origin", "") not in _NETWORKS or "features_extractor_class" in options:
        raise InputError("is not an MlpPolicy of A2C, DDPG, DQN, PPO, SAC or TD3", _EXPORT)
    spaces = type(seen).__name__, type(actions).__name__
    if spaces not in (("Box", "Box"), ("Box", "Discrete")) or "Cnn" in policy.__name__:
        raise InputError("does not go from a flat Box to a Box or Discrete", _EXPORT)
    default, prefixes = _NETWORKS[policy.origin]
    chosen = options.get("activation_fn")
    name = getattr(chosen, "__name__", "") if chosen else default
    if name not in _ACTIVATIONS or (chosen and not chosen.origin.startswith("torch.nn.")):
        raise InputError(f"its activation is none of {', '.join(_ACTIVATIONS)}", _EXPORT)
    stems = [
        key.removesuffix("weight")
        for prefix in prefixes
        for key in weights
        if key.startswith(prefix) and key.endswith("weight")
    ]
    layers: list[Layer] = [lambda readings: readings.astype(np.float32)]
    for stem in stems:
        layers += (
            partial(_linear, weights[f"{stem}weight"], weights[f"{stem}bias"]),
            _ACTIVATIONS[name],
        )
    layers.pop()
    if spaces[1] == "Box":
        layers += _scaling(data, options, actions.state, prefixes[-1] == "actor.mu.")
    return weights[f"{stems[0]}weight"].shape[1], layers


def _linear(weight: Any, bias: Any, values: Any) -> Any:
    return values @ weight.T + bias


def _scaling(data: Mapping[str, Any], options: Any, box: Any, is_actor: bool) -> list[Layer]:
    """The actors of SAC and TD3 always squash their output. A2C and PPO clip it, by default."""
    low, high = array_of(box["low"]), array_of(box["high"])
    if not is_actor and not options.get("squash_output"):
        return [lambda means: np.clip(means, low, high)]
    bound = (options.get("clip_mean", 2.0) if is_actor and data.get("use_sde") else 0) or np.inf
    return [lambda means: low + (np.tanh(np.clip(means, -bound, bound)) + 1) / 2 * (high - low)]


def _normalizer(path: Path, width: int) -> list[Layer]:
    with path.open("rb") as file:
        saved = unpickle(file).state
    if not saved["norm_obs"]:
        return []
    mean, variance = (array_of(saved["obs_rms"].state[key]) for key in ("mean", "var"))
    if len(mean) != width:
        raise InputError(f"is for {len(mean)} observations, and the agent takes {width}")
    spread, bound = np.sqrt(variance + saved["epsilon"]), float(saved["clip_obs"])
    return [lambda readings: np.clip((readings - mean) / spread, -bound, bound)]
