"""The Ant Cross Maze: Gymnasium's ant, between the walls of two corridors that cross."""

import math
from importlib.resources import files
from itertools import pairwise

import gymnasium
import mujoco
import numpy as np

GOALS = (6, -6), (12, 0), (6, 6)
RADIUS, STEPS, SUBSTEPS = 1.0, 1000, 5
SENSORS = "x", "y", "goal_x", "goal_y"
CROSSING, HALF_WIDTH = 6, 2
CORNERS = (-1.5, 2), (4, 2), (4, 7), (8, 7), (8, 2), (13, 2)  # the right side mirrors these


def walled_ant():
    spec = mujoco.MjSpec.from_string(
        (files("gymnasium.envs.mujoco") / "assets/ant.xml").read_text()
    )
    outline = np.array([*CORNERS, *((x, -y) for x, y in reversed(CORNERS)), CORNERS[0]])
    for start, end in pairwise(outline):
        along = np.sign(end - start)
        outward = np.array([-along[1], along[0]])
        spec.worldbody.add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX,
            pos=[*(start + end + outward) / 2, 0.5],
            size=[*(abs(end - start) + abs(outward)) / 2, 1],
            conaffinity=1,
        )
    return spec.compile()


def way_left(position, goal):
    """The distance to the goal, by way of the crossing while a corner hides it."""
    if goal[1] and position[0] < CROSSING - HALF_WIDTH / 2:
        turn = CROSSING - HALF_WIDTH / 2, math.copysign(HALF_WIDTH / 2, goal[1])
        return math.dist(position, turn) + math.dist(turn, goal)
    return math.dist(position, goal)


class CrossMaze(gymnasium.Env):
    """An observation is `SENSORS`, then the ant's pose and speeds."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (31,), np.float64)
    action_space = gymnasium.spaces.Box(-1, 1, (8,))

    def __init__(self, goals=GOALS):
        self.goals, self.model = goals, walled_ant()
        self.data = mujoco.MjData(self.model)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        mujoco.mj_resetData(self.model, self.data)
        self.goal, self.steps = self.np_random.choice(self.goals).tolist(), 0
        self.data.qpos += self.np_random.uniform(-0.1, 0.1, self.model.nq)
        self.data.qvel = self.np_random.normal(0, 0.1, self.model.nv)
        return self._observation(), {}

    def step(self, action):
        before = way_left(self.data.qpos[:2], self.goal)
        self.data.ctrl = action
        mujoco.mj_step(self.model, self.data, SUBSTEPS)
        self.steps += 1
        arrived = math.dist(self.data.qpos[:2], self.goal) < RADIUS
        reward = before - way_left(self.data.qpos[:2], self.goal)
        fallen = self.data.body("torso").xmat[-1] < -0.5  # the height of its own "up"
        return self._observation(), reward, arrived, self.steps == STEPS, {"fallen": fallen}

    def _observation(self):
        return np.concatenate([self.data.qpos[:2], self.goal, self.data.qpos[2:], self.data.qvel])


class Practice(gymnasium.Wrapper):
    """The maze for training: a run is cut short, and ends if the ant lands on its back."""

    def __init__(self, steps):
        super().__init__(gymnasium.wrappers.TimeLimit(CrossMaze(), steps))

    def step(self, action):
        observation, progress, arrived, late, info = self.env.step(action)
        reward = progress + 5 * arrived - 3 * info["fallen"] - 0.01
        return observation, reward, arrived or info["fallen"], late, info
