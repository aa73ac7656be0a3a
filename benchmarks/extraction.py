"""VIPER's experiments. Times are CPU seconds.

python benchmarks/extraction.py pong                  train, extract, find a miss, prove its cure
python benchmarks/extraction.py cartpole AGENTS       extract, and prove on the nonlinear plant
python benchmarks/extraction.py gymnasium AGENTS      each agent's tree against the agent
python benchmarks/extraction.py dagger AGENTS         VIPER against DAgger, as dagger.png
python benchmarks/extraction.py agents AGENTS         our reading against `predict` (the sb3 extra)
python benchmarks/extraction.py robustness            time for a point, on a tree of 771 nodes

AGENTS is a folder of stable-baselines3 agents named ALGORITHM-ENVIRONMENT.zip, such as those of
DLR-RM/rl-trained-agents.
"""

import argparse
import math
import runpy
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium
import numpy as np
import tomlkit
from sklearn.tree import DecisionTreeClassifier
from timing import timed

import marvel_gen
from marvel_gen.dynamics.loop import Loop
from marvel_gen.program.lowering import choose_build, lower
from marvel_gen.synthesis.extraction.extracting import extract, oracle_for
from marvel_gen.synthesis.extraction.fitting import import_tree
from marvel_gen.synthesis.extraction.imitation import Imitation, roll_out
from marvel_gen.synthesis.extraction.oracles import load_oracle
from marvel_gen.synthesis.extraction.robustness import Robustness
from marvel_gen.synthesis.tuning import Session
from marvel_gen.verification.smt.encoding import Encoding
from marvel_gen.verification.smt.induction import Unrolling
from marvel_gen.verification.smt.solver import Budget
from marvel_gen.verification.smt.system import System

EXAMPLES = Path(__file__).parents[1] / "examples" / "extraction"


def agents_in(folder, pattern="*"):
    """Each file, with its algorithm and its environment."""
    if not (paths := sorted(folder.glob(f"*-{pattern}.zip"))):
        raise SystemExit(f"{folder} has no *-{pattern}.zip")
    return [(path, *path.stem.split("-", 1)) for path in paths]


def summary(result, seconds):
    return (
        f"{'proved' if result.proved else 'not proved'}, {result.tree.size} nodes, "
        f"reward {result.reward:.4g} (oracle {result.oracle_reward:.4g}), "
        f"agreement {result.agreement:.0%}, {seconds:.1f} s"
    )


def edited(problem, change):
    change(document := tomlkit.parse(problem.text))
    return marvel_gen.loads(tomlkit.dumps(document), problem.name)


def with_paddle(problem, half):
    return edited(problem, lambda file: file["plant"]["parameters"].update(half_paddle=half))


def miss_by_z3(problem, steps=7):
    """A start from which Z3 can make the ball pass the paddle within so many steps, if any."""
    system = System(Loop(problem, lower(problem, choose_build(problem)), for_points=False), 1024.0)
    budget = Budget(None)
    budget.left = 10**8
    trace = Unrolling(Encoding(system), budget, steps, from_start=True).counterexample([])
    pairs = zip(system.variables, trace.states[0], strict=True) if trace else ()
    return {v.name: float(x) for v, x in pairs if v.name in problem.states}


def pong(options):
    network = runpy.run_path(str(EXAMPLES / "train_pong.py"))
    with TemporaryDirectory() as folder:
        network["save"](network["train"](), path := Path(folder, "pong.onnx"))
        for seed in range(options.seeds):
            result, seconds = timed(extract, marvel_gen.load("pong"), path, seed=seed)
            verdict, proving = timed(marvel_gen.verify, result.problem)
            print(f"{summary(result, seconds)}; verify: {verdict.verdict} in {proving:.2f} s")
    print(result.tree.program())
    short = with_paddle(result.problem, 1.5)
    start, seconds = timed(miss_by_z3, short)
    print(f"Half paddle 1.5: in {seconds:.2f} s Z3 finds a miss from {start or 'nowhere'}")
    replay = marvel_gen.verify(edited(short, lambda file: file["spec"]["initial"].update(start)))
    print(f"  From that start: {replay.verdict}. {replay.reason}")
    for half in 2.5, 3.5:
        verdict, seconds = timed(marvel_gen.verify, with_paddle(result.problem, half))
        print(f"Half paddle {half}: {verdict.verdict} in {seconds:.2f} s")


def cartpole(options):
    problem = marvel_gen.load(EXAMPLES / "cartpole.toml")
    for path, _, env in agents_in(options.agents, "CartPole-v1"):
        for seed in range(options.seeds):
            result, seconds = timed(extract, problem, path, seed=seed)
            world, tree = oracle_for(env, path).world, result.tree
            episodes = roll_out(world, lambda seen, tree=tree: tree(seen) > 0, 100, seed)
            score = episodes.returns.mean()
            print(f"{path.stem}: {summary(result, seconds)}; Gymnasium's reward {score:.1f}")


def on_gymnasium(options):
    for path, _, env in agents_in(options.agents):
        for seed in range(options.seeds):
            print(f"{path.stem}: {summary(*timed(extract, env, path, seed=seed))}", flush=True)


def dagger(options):
    """As in the paper: single readings in guards, and the best tree of all rounds at each size."""
    from matplotlib.figure import Figure

    [(path, _, env)] = agents_in(options.agents, "MountainCar-v0")
    oracle, sizes, axes = oracle_for(env, path), [3, 7, 15, 31, 63], Figure().subplots()

    def reward(method, size, seed):
        imitation = Imitation(oracle, Session(np.random.default_rng(seed), math.inf), method, False)
        best = min((imitation.round(size, n, 0) for n in range(8)), key=lambda c: c.loss)
        return roll_out(oracle.world, best.tree, 100, seed).returns.mean()

    for method in "viper", "dagger":
        means = [np.mean([reward(method, n, s) for s in range(options.seeds)]) for n in sizes]
        print(method, *(f"{n} nodes: {mean:.1f}" for n, mean in zip(sizes, means, strict=True)))
        axes.plot(means, sizes, "o-", label=method)
    axes.set(title=env, xlabel="mean reward", ylabel="nodes", yscale="log")
    axes.set_yticks(sizes, map(str, sizes))
    axes.minorticks_off()
    axes.legend()
    axes.figure.savefig("dagger.png")


def agents(options):
    """The given agents, and a new one of each algorithm, with and without VecNormalize."""
    import stable_baselines3 as sb3
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    def compare(name, ours, agent, env, normalize=np.asarray):
        space = env.observation_space
        points = np.random.default_rng(0).normal(0, space.high.clip(max=2), (5000, *space.shape))
        theirs, answers = agent.predict(normalize(points), deterministic=True)[0], ours(points)
        answers = answers.argmax(axis=1) if theirs.ndim == 1 else answers
        print(f"{name}: largest difference {np.abs(answers - theirs).max():.1e}")

    for path, algorithm, env_id in agents_in(options.agents):
        # Only the policy is built, since old files hold objects that no longer load.
        env, kind = gymnasium.make(env_id), getattr(sb3, algorithm.upper())
        spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
        unused = dict.fromkeys(
            ["learning_rate", "lr_schedule", "clip_range", "exploration_schedule"], 0.0
        )
        data, weights, _ = sb3.common.save_util.load_from_zip_file(path, True, spaces | unused)
        shape = {key: value for key, value in data["policy_kwargs"].items() if key != "device"}
        policy = kind.policy_aliases["MlpPolicy"](*spaces.values(), lambda _: 0.0, **shape)
        policy.load_state_dict(weights["policy"])
        compare(path.stem, load_oracle(path), policy, env)

    kinds = sb3.A2C, sb3.DDPG, sb3.DQN, sb3.PPO, sb3.SAC, sb3.TD3
    for kind, normalized in product(kinds, (False, True)):
        bare = make_vec_env("CartPole-v1" if kind is sb3.DQN else "Pendulum-v1")
        env = VecNormalize(bare, norm_obs=normalized)
        short = {"n_steps": 64} if kind is sb3.PPO else {}
        agent = kind("MlpPolicy", env if normalized else bare, **short).learn(110)
        with TemporaryDirectory() as folder:
            agent.save(path := Path(folder, "agent.zip"))
            env.save(statistics := Path(folder, "vecnormalize.pkl"))
            ours = load_oracle(path, statistics if normalized else None)
        compare(f"new {kind.__name__}, {normalized=}", ours, agent, env, env.normalize_obs)


def robustness(_):
    random = np.random.default_rng(0)
    points = random.normal(size=(20_000, 7))
    model = DecisionTreeClassifier(max_leaf_nodes=397, random_state=0)
    model.fit(points, np.sin(points @ random.normal(size=(7, 3))).argmax(axis=1))
    tree = import_tree(model, "abcdefg", "u")
    measure, preparing = timed(Robustness, tree)
    _, seconds = timed(lambda: [measure(point) for point in points[:1000]])
    print(f"{tree.size} nodes: {preparing * 1e3:.1f} ms once, then {seconds:.3f} ms a point")


EXPERIMENTS = {run.__name__: run for run in (pong, cartpole, dagger, agents, robustness)}
EXPERIMENTS["gymnasium"] = on_gymnasium

if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("experiment", choices=EXPERIMENTS)
    parser.add_argument("agents", nargs="?", type=Path, default=Path())
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    EXPERIMENTS[options.experiment](options)
