"""Model files. The agents are written here, in the layout of stable-baselines3 and PyTorch."""

import base64
import io
import json
import os
import pickle
import sys
import zipfile
from collections import OrderedDict
from types import ModuleType

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import marvel_gen
from marvel_gen import InputError, MissingToolError
from marvel_gen.synthesis.extraction.extracting import extract, oracle_for
from marvel_gen.synthesis.extraction.oracles import load_oracle

RANDOM = np.random.default_rng(0)
READINGS = RANDOM.normal(0, 2, (50, 5))
FIRST, SECOND = (RANDOM.normal(size=shape).astype(np.float32) for shape in [(8, 6), (2, 9)])
BOX = Box(np.float32([-1, 0]), np.float32([3, 0.5]))


def network(activation, readings=READINGS):
    """The last column of each layer is its bias."""
    return activation(readings @ FIRST[:, :-1].T + FIRST[:, -1]) @ SECOND[:, :-1].T + SECOND[:, -1]


def relu(values):
    return values.clip(0)


class Call:
    def __init__(self, function, *arguments):
        self.__reduce_ex__ = lambda _: (function, arguments)


@pytest.fixture
def named(monkeypatch):
    """Makes a class that pickles under another library's name."""

    def named(path):
        home, _, name = path.rpartition(".")
        for module in home.partition(".")[0], home:
            monkeypatch.setitem(sys.modules, module, sys.modules.get(module) or ModuleType(module))
        made = type(name, (), {"__module__": home})
        monkeypatch.setattr(sys.modules[home], name, made, raising=False)
        return made

    return named


@pytest.fixture
def agent(named, tmp_path):
    def weights(stems, zipped):
        rebuild, storage = named("torch._utils._rebuild_tensor_v2"), named("torch.FloatStorage")
        layers, tensors, file = {"0": FIRST, "1": SECOND}, OrderedDict(), io.BytesIO()
        for (key, layer), stem in zip(layers.items(), stems, strict=True):
            (rows, width), saved = layer.shape, ("storage", storage, key, "cpu", layer.size)
            tensors[f"{stem}.weight"] = Call(rebuild, saved, 0, (rows, width - 1), (width, 1))
            tensors[f"{stem}.bias"] = Call(rebuild, saved, width - 1, (rows,), (width,))

        class Pickler(pickle.Pickler):
            def persistent_id(self, part):
                return list(part) if isinstance(part, tuple) and storage in part else None

        Pickler(table := io.BytesIO(), 2).dump(tensors)
        if not zipped:
            blobs = [
                layer.size.to_bytes(8, "little") + layer.tobytes() for layer in layers.values()
            ]
            head = map(pickle.dumps, (0x1950A86A20F9469CFC6C, 1001, {}))
            return b"".join([*head, table.getvalue(), pickle.dumps(list(layers)), *blobs])
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("archive/data.pkl", table.getvalue())
            for key, layer in layers.items():
                archive.writestr(f"archive/data/{key}", layer.tobytes())
        return file.getvalue()

    def agent(family, stems, action_space, zipped=True, plain=None, **pickled):
        pickled |= {
            "policy_class": named(f"stable_baselines3.{family}.policies.Policy"),
            "observation_space": Box(-9, 9, (5,)),
            "action_space": action_space,
        }
        data = {
            key: {":serialized:": base64.b64encode(pickle.dumps(value, 5)).decode()}
            for key, value in pickled.items()
        }
        with zipfile.ZipFile(path := tmp_path / "agent.zip", "w") as archive:
            archive.writestr("data", json.dumps(data | (plain or {})))
            archive.writestr("policy.pth", weights(stems, zipped))
        return path

    return agent


DQN = "dqn", ["q_net.q_net.0", "q_net.q_net.2"], Discrete(2)
PPO = "common", ["mlp_extractor.policy_net.0", "action_net"], BOX


def close(actual, expected):
    return np.allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_discrete_agent_gives_its_scores(agent, zipped):
    path = agent(*DQN, zipped, {"n_steps": 1}, _last_original_obs=READINGS[0])
    assert close(load_oracle(path)(READINGS), network(relu))


def test_continuous_agents_clip_or_squash_into_their_box(agent):
    assert close(load_oracle(agent(*PPO))(READINGS), network(np.tanh).clip(BOX.low, BOX.high))
    sac = agent("sac", ["actor.latent_pi.0", "actor.mu.0"], BOX, plain={"use_sde": True})
    assert close(
        load_oracle(sac)(READINGS), [1, 0.25] + np.tanh(network(relu).clip(-2, 2)) * [2, 0.25]
    )


def test_the_chosen_activation_is_used_or_refused(agent, named):
    tanh = agent(*DQN, policy_kwargs={"activation_fn": named("torch.nn.modules.activation.Tanh")})
    assert close(load_oracle(tanh)(READINGS), network(np.tanh))
    with pytest.raises(InputError, match=r"activation.*ONNX"):
        load_oracle(agent(*DQN, policy_kwargs={"activation_fn": named("mine.Tanh")}))


def test_an_agent_trained_on_normalised_observations_needs_and_uses_them(agent, named, tmp_path):
    path = agent(*PPO, plain={"gae_lambda": 1}, _last_original_obs=READINGS[1])
    with pytest.raises(InputError, match="--normalization"):
        load_oracle(path)
    saved, moments = named("wrappers.VecNormalize")(), named("wrappers.RunningMeanStd")()
    vars(moments).update(mean=np.arange(5.0), var=np.full(5, 3.0))
    vars(saved).update(obs_rms=moments, norm_obs=True, epsilon=1.0, clip_obs=1.5)
    (file := tmp_path / "vecnormalize.pkl").write_bytes(pickle.dumps(saved))
    expected = network(np.tanh, ((READINGS - np.arange(5)) / 2).clip(-1.5, 1.5))
    assert close(load_oracle(path, file)(READINGS), expected.clip(BOX.low, BOX.high))


def test_reading_an_agent_runs_none_of_its_code(agent, tmp_path):
    marker = tmp_path / "ran"
    path = agent(*DQN, policy_kwargs={"schedule": Call(os.mkdir, str(marker))})
    assert close(load_oracle(path)(READINGS), network(relu))
    assert not marker.exists()


@pytest.mark.parametrize("batch", ["batch", 1, 4])
def test_onnx_with_any_batch_size(pong_network, tmp_path, batch):
    pong_network.save(pong_network.weights, path := tmp_path / "net.onnx", batch)
    assert close(
        load_oracle(path)(READINGS), pong_network.forward(pong_network.weights, READINGS)[1]
    )


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("net.onnx", "not a readable ONNX model"),
        ("net.zip", "not a stable-baselines3 agent"),
        ("net.pkl", "not a kind of oracle"),
        ("net.py", "F.py:FUNCTION"),
        ("net.py:act", "NameError"),
        ("absent/net.onnx", "no such file"),
    ],
)
def test_a_broken_file_is_named(tmp_path, name, message):
    (tmp_path / name.partition(":")[0].replace("/", "")).write_text("nonsense")
    with pytest.raises(InputError, match=rf"net\.\w+: .*{message}"):
        load_oracle(tmp_path / name)


def test_a_wrong_input_shape_names_the_sensors(pong_network, agent, cartpole_path):
    for path in pong_network.path, agent(*DQN):
        with pytest.raises(InputError, match=r"takes 5 inputs.*width 4: x, v, angle, rate"):
            extract(marvel_gen.load(cartpole_path), path)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (lambda seen: seen[:, :2], r"shape \(50, 2\).*\(50, 3\)"),
        (lambda seen: seen[0, :3], r"shape \(3,\)"),
        (lambda seen: seen[:, :3] * np.nan, "NaN"),
        (lambda seen: np.full(len(seen), -1), "index into `values`"),
        (lambda seen: seen[:, 7], "raised IndexError"),
    ],
)
def test_wrong_answers_are_explained(policy, message):
    with pytest.raises(InputError, match=message):
        oracle_for(marvel_gen.load("pong"), policy)(READINGS)


def test_scores_and_indices_follow_the_order_of_values():
    shuffled = marvel_gen.loads(marvel_gen.load("pong").text.replace("[-1, 0, 1]", "[1, -1, 0]"))
    scored = oracle_for(shuffled, lambda seen: seen[:, :3]).label(np.eye(3, 5) * [[1], [2], [3]])
    assert (scored.commands[:, 0].tolist(), scored.stakes.tolist()) == ([1, -1, 0], [1, 2, 3])
    assert oracle_for(shuffled, lambda _: [2, 0])(READINGS[:2]).tolist() == [[0], [1]]


@pytest.mark.parametrize("module", ["onnxruntime", "sklearn.tree"])
def test_a_missing_extra_says_what_to_install(pong_network, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(MissingToolError, match=r"\.\[learn\]"):
        extract(marvel_gen.load("pong"), pong_network.path)


def test_a_script_can_import_its_neighbours(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "neighbouring_gains.py").write_text("GAIN = 3")
    (tmp_path / "net.py").write_text("from neighbouring_gains import GAIN\nact = lambda x: GAIN*x")
    assert load_oracle(f"{tmp_path}/net.py:act")(2) == 6
