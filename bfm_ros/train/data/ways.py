"""A teacher's ways up from falls, and from standing to each of its postures on the floor and back."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from bfm_ros.errors import ConfigError, PromptError
from bfm_ros.model.bundle import Bundle
from bfm_ros.robot.state import States
from bfm_ros.sim.engine import TaskEngine
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.sim.trials import MAX_SETTLE
from bfm_ros.train.actor import Actor
from bfm_ros.train.data.frames import Frames
from bfm_ros.train.tensors import as_tensor

STANDING = 0  # the first goal. The postures follow it

_REPEATS = 4  # of the way to each posture
_HELD = 0.5  # s that are recorded at the end of a way
_TASKS = 300  # vectors for each posture
_JOINT_SPREAD = 0.2  # rad by which a prompt's pose may differ from the teacher's, as a standard deviation
_MAX_BLEND = 0.3  # of another state's features, as inference mixes them in


class Ways(NamedTuple):
    """One after another, with a row for each moment. The last steps of each are at its goal."""

    qpos: Tensor
    qvel: Tensor
    memory: Tensor  # the teacher's
    context: Tensor  # likewise
    goal: Tensor
    steps_left: Tensor  # until it is there


class WayTasks(NamedTuple):
    """Unit vectors, with the goal that each asks for."""

    z: Tensor
    goal: Tensor


def record_ways(teacher: Bundle, falls: Frames, postures: tuple[str, ...]) -> Ways:
    """`postures` are rewards. Raises `ConfigError` if the teacher cannot do one, or gets up from no fall."""
    name = teacher.manifest.name
    if not teacher.manifest.abilities.get_up:
        raise ConfigError(f"teacher.rises needs a teacher that gets up, and '{name}' does not")
    engine = TaskEngine(teacher, device="cpu", check=False)
    try:
        contexts = np.stack([engine.stand.context, *(engine.reward(text).context for text in postures)])
    except PromptError as error:
        raise ConfigError(f"in teacher.postures: {error}") from error

    loop = ClosedLoop(teacher, range(len(falls)), "cpu")
    loop.start(States(falls.qpos.double().numpy(), falls.qvel.double().numpy()), rising=True)
    parts = [_follow(loop, contexts, np.full(len(falls), STANDING))]
    if not len(parts[0].goal):
        raise ConfigError(f"the teacher '{name}' got up from none of {len(falls)} falls")
    if postures:
        goals = np.arange(STANDING + 1, len(contexts)).repeat(_REPEATS)
        loop = ClosedLoop(teacher, range(len(goals)), "cpu")
        parts += [_follow(loop, contexts, goals), _follow(loop, contexts, np.full_like(goals, STANDING))]
    ways = Ways(*map(torch.cat, zip(*parts, strict=True)))
    for goal, text in enumerate(postures, STANDING + 1):
        if goal not in ways.goal:
            raise ConfigError(f"the teacher '{name}' falls on its way to the posture '{text}'")
    return ways


def postures_of(ways: Ways, actor: Actor) -> tuple[Frames, Tensor]:
    """The states at the ends of the ways to the floor, with their mirror images, and each one's goal."""
    there = (ways.steps_left == 0) & (ways.goal != STANDING)
    reader = actor.features.quantities
    return Frames.measure(reader, ways.qpos[there], ways.qvel[there]).with_mirrored(reader), ways.goal[there].repeat(2)


def tasks_of(ways: Ways, actor: Actor, others: Frames) -> WayTasks:
    """That of standing, and many that ask for a posture as roughly as prompts do, with some of one of `others`.

    Raises `ConfigError` if a posture is within the recipe's `upright` bounds.
    """
    features = actor.features
    states, goals = postures_of(ways, actor)
    standing = normalize(features(features.quantities.rest[None]))
    if not len(states):
        return WayTasks(standing, torch.tensor([STANDING]))
    if not features.is_grounded(states.quantities).all():
        raise ConfigError("each of teacher.postures must have a height that is under the recipe's `upright` bounds")
    rows = torch.randint(len(states), (_TASKS * int(goals.max()),))
    qpos = states.qpos[rows]
    qpos[:, 7:] += _JOINT_SPREAD * torch.rand(len(rows), 1) * torch.randn_like(qpos[:, 7:])
    z = features(Frames.measure(features.quantities, qpos, states.qvel[rows]).quantities)
    blended = features(others.quantities[torch.randint(len(others), (len(rows),))])
    z = normalize(z.lerp(blended, _MAX_BLEND * torch.rand(len(rows), 1) ** 2))
    kept = features.is_grounded(features.read(z).value)
    return WayTasks(torch.cat([standing, z[kept]]), torch.cat([torch.tensor([STANDING]), goals[rows][kept]]))


def _follow(loop: ClosedLoop, contexts: np.ndarray, goals: np.ndarray) -> Ways:
    """Sends each robot to its goal. The ways of those that fall or never arrive are left out."""
    rate = loop.bundle.manifest.control_rate
    held = round(_HELD * rate)
    arrival = np.zeros(len(goals), int)  # each one's first step at its goal
    rows: list[tuple[np.ndarray, ...]] = []
    while len(rows) < min(arrival.max() + held, MAX_SETTLE * rate):
        loop.step(contexts[goals])
        rows.append((loop.states.qpos, loop.states.qvel, loop.tick.memory, contexts[goals]))
        arrival[(loop.rising | loop.tick.settling) & ~loop.fallen] = len(rows)
    steps_left = arrival[:, None] - np.arange(len(rows))
    kept = (steps_left > -held) & (~loop.fallen & (arrival + held <= len(rows)))[:, None]
    columns = (as_tensor(np.stack(column, 1)[kept]) for column in zip(*rows, strict=True))
    goal = np.broadcast_to(goals[:, None], kept.shape)[kept]
    return Ways._make([*columns, torch.from_numpy(goal), torch.from_numpy(steps_left[kept].clip(0))])
