"""GDSF's stage of training: the actor follows random commands with no reward, and GDSF learns what comes of it."""

from collections import defaultdict
from collections.abc import Generator

import numpy as np
import torch
from torch import Tensor

from bfm_ros.errors import ConfigError, PromptError
from bfm_ros.prompts.functions import FUNCTIONS
from bfm_ros.prompts.language import Expression, Language
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.state import States
from bfm_ros.train.actor import Actor
from bfm_ros.train.data.frames import Frames
from bfm_ros.train.gdsf.commands import Commands
from bfm_ros.train.gdsf.fit import OUTCOMES, TICKS, Batch, Gdsf
from bfm_ros.train.gdsf.pursuit import Pursuer, read_state
from bfm_ros.train.graphs import PolicyGraph, standing_setpoints
from bfm_ros.train.progress import Progress
from bfm_ros.train.quantities import gravity
from bfm_ros.train.recipe import Recipe, changed
from bfm_ros.train.robot import Robot
from bfm_ros.train.tensors import as_tensor
from bfm_ros.train.worlds import CpuWorlds

_HOLD = (5, 20)  # steps of GDSF for which a command is held
_COMMANDED = ("base.vx", "base.vy", "base.wz", "base.z")
_JITTER = 0.05  # of the commands' spread
_FALLEN = -0.65  # gravity's z


def outcome_expressions(recipe: Recipe, robot: Robot) -> list[Expression]:
    """Those that the recipe lists. Raises `ConfigError` for one that does not compile, or has a name that is taken."""
    language = Language(Quantities(robot.kinematics, robot.standing), recipe.named_tasks())
    expressions = []
    for name, text in (recipe.utilities.outcomes if recipe.utilities else {}).items():
        if name in (*OUTCOMES, *FUNCTIONS):
            raise ConfigError(f"the recipe's outcome '{name}' needs another name: that one is taken")
        try:
            expressions.append(language.compile(text))
        except PromptError as error:
            raise ConfigError(f"in the recipe's outcome '{name}': {error}") from error
    return expressions


def fit_pursuer(recipe: Recipe, actor: Actor, behaviours: Frames) -> Generator[Progress, None, Pursuer | None]:
    """Yields progress. Returns None if the recipe wants no utilities, or the actor falls too soon to show outcomes."""
    settings = recipe.utilities
    if not settings:
        return None
    policy = PolicyGraph(actor)
    commands = Commands(actor, behaviours)
    worlds = CpuWorlds(actor.robot, settings.robots, changed(recipe.randomisation, joint_damping=(0, 0)))
    robots = _Robots(policy, commands, worlds, outcome_expressions(recipe, actor.robot))
    rows = defaultdict(list)
    for step in range(settings.steps):
        for name, values in robots.step().items():
            rows[name].append(values)
        yield Progress("outcomes", step + 1, settings.steps)
    trajectories = {name: torch.stack(values) for name, values in rows.items()}
    gdsf = Gdsf(trajectories)
    if not gdsf.has_data:
        return None
    for done, losses in gdsf.fit(settings.updates):
        yield Progress("gdsf", done, settings.updates, losses if done == settings.updates else {})
    return Pursuer(policy, commands, gdsf)


class _Robots:
    """Each holds one random command after another, and is put back on its feet if it falls."""

    def __init__(self, policy: PolicyGraph, commands: Commands, worlds: CpuWorlds, more: list[Expression]) -> None:
        self._more = more  # outcomes
        self._policy = policy
        self._commands = commands
        self._worlds = worlds
        count = worlds.count
        self._held = standing_setpoints(policy.actor.features)
        self._memory = torch.zeros(count, sum(policy.sizes))
        self._command = commands.standing.repeat(count, 1)
        self._age = torch.zeros(count)
        self._hold = torch.zeros(count)
        self._stand(torch.arange(count))

    def step(self) -> Batch:
        """One step of GDSF, as `Gdsf` takes it."""
        examples = self._commands.examples
        due = self._age >= self._hold
        drawn = examples[torch.randint(len(examples), due.shape)]
        drawn += _JITTER * examples.std(0, correction=0) * torch.randn_like(drawn)
        self._command = torch.where(due[:, None], self._commands.feasible(drawn), self._command)
        self._hold = torch.where(due, torch.randint(*_HOLD, due.shape), self._hold)
        age = self._age * ~due
        self._age = age + 1

        _, _, base_quat, gyro = self._sense()
        state = read_state(self._policy, base_quat, gyro, self._memory)
        context = self._policy.context(self._commands(self._command, self._held))
        qpos, qvel, power = (torch.cat(x) for x in zip(*(self._tick(context) for _ in range(TICKS)), strict=True))
        quantities = Quantities(self._policy.actor.robot.kinematics, States(qpos.numpy(), qvel.numpy()))
        columns = [
            *(quantities[name] for name in _COMMANDED),
            power.numpy(),
            *(outcome(quantities) for outcome in self._more),
        ]
        features = as_tensor(np.broadcast_arrays(*columns)).nan_to_num(0, 0, 0).T.reshape(TICKS, len(age), -1).mean(0)
        fell = ~(gravity(self._sense()[2])[:, 2] < _FALLEN)
        self._stand(fell.nonzero()[:, 0])
        row = {"state": state, "action": self._command, "features": features, "age": age, "fell": fell.float()}
        return row | {"posed": torch.zeros_like(age)}

    def _sense(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        qpos = self._worlds.qpos.float()
        qvel = self._worlds.qvel.float()
        return qpos[:, 7:], qvel[:, 6:], qpos[:, 3:7], qvel[:, 3:6]

    def _tick(self, context: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """`qpos` and `qvel` after one control period, and the power over it, in W."""
        worlds = self._worlds
        targets, self._memory = self._policy(*self._sense(), context, self._memory)
        worlds.ctrl.copy_(targets)
        power = torch.zeros(worlds.count)
        for _ in range(worlds.substeps):
            worlds.step()
            power += (worlds.actuator_force * worlds.qvel[:, 6:]).abs().sum(1) / worlds.substeps
        return worlds.qpos.clone(), worlds.qvel.clone(), power

    def _stand(self, rows: Tensor) -> None:
        standing = self._policy.actor.robot.at_rest(len(rows))
        self._worlds.place(rows, as_tensor(standing.qpos), as_tensor(standing.qvel))
        self._memory[rows] = 0
