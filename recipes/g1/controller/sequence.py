"""The upright reference's state, and the order in which it gets from one command to another.

The robot stops before it spreads its feet, places its feet before it squats, and shifts its weight before it lifts a
foot. A shove overrides all that: the raised foot comes down, and the robot steps until it is steady.
"""

import torch
from torch import Tensor

from bfm_ros.g1.spec import DT
from bfm_ros.train.tensors import approach, as_tensor, largest
from recipes.g1.controller import commands, gait
from recipes.g1.controller.commands import FOOT, HEIGHT, LEAN, NUMBERS, POSE, STANCE, VELOCITY, Kind, is_kind
from recipes.g1.controller.layout import Layout, Parts

STATE = Layout(
    offset=NUMBERS,  # the rate-limited command's numbers, less those at rest
    phase=1,  # of the gait, in periods
    gate=1,  # 1 when stepping, and 0 when standing
    stepping=1,  # s for which the feet must still step
    recovering=1,  # s for which a shove still overrides the command
    homes=6,  # each foot's place: m forward and leftward, and rad to the left, from where it stands at rest
    weight=1,  # how far the weight has left the left foot (1) or the right foot (-1)
    jump=1,  # s into a jump, or 0
)

SLOWEST = as_tensor([0.025, 0.025, 0.05])  # m/s and rad/s, under which the robot does not step
SHOVE = 0.34  # m/s; a standing robot that moves this fast starts to step
_SPREAD_SHOVE = 0.65  # m/s, with the feet apart, because the steps that spread them rock the body
_ONE_LEG_SHOVE = 0.38  # m/s, because the shift of weight is itself a movement
_TIPPING = 0.075  # m of imbalance on one leg, at which a step can still save the robot
_STEADY = 0.1  # m/s, under which a standing robot may jump, or set off for the floor
RECOVERY = 0.5  # s
_LAST_STEP = 0.3  # s of stepping after the velocity reaches zero
_GATE_OPENS = 0.16  # s
_GATE_CLOSES = 0.4  # s
_GATE_SHUTS = 0.14  # s, with the feet apart, where one more step would only rock the body
_WEIGHT_SHIFT = 1.0  # s
_HURRY = 4.0  # times faster that a shove brings the raised foot down
_CAREFUL = 0.3  # of their usual speed, at which the trunk and arms move on one leg and in a jump
_POSED = 0.1  # rad, within which they must have arrived before either starts
_SMOOTHING = 0.2  # of the distance left, that a number covers in one tick
_STEPPING_HEIGHT = 0.66  # m, to which the robot rises to move its feet or to recover
_RUNNING_HEIGHT = 0.74  # m
_SHIFTING_HEIGHT = 0.755  # m, above which the unloaded leg would not reach the floor
_CLEAR = 0.04  # m; a raised foot moves sideways only above this
_NEAR = 0.012  # m or rad, within which a foot counts as in its place
_FOOT_SPEED = as_tensor([1.6, 1.1, 3.0] * 2)  # m/s and rad/s at which a foot in the air moves its home
_HOMES = torch.tensor([[0, 0.5, 0, 0, -0.5, 0], [0.5, 0, 0, -0.5, 0, 0], [0, 0, 1, 0, 0, -1]])  # for each stance
_REST = as_tensor(commands.REST)
_MAX_CHANGE = as_tensor(commands.RATE * DT)
_FOOT_NUMBERS = as_tensor([FOOT.start <= index < FOOT.stop for index in range(NUMBERS)])
_POSTURE_NUMBERS = as_tensor([LEAN.start <= index < POSE.stop for index in range(NUMBERS)])


def advance(old: Parts, goal: Tensor, velocity: Tensor, imbalance: Tensor) -> tuple[Parts, Tensor]:
    """The next `STATE` on the way to the feasible command `goal`, and whether it is still on its way (batch, 1).

    `velocity` (batch, 3) is the estimate of the pelvis's velocity, in m/s. `imbalance` (batch, 2) is how far the centre
    of mass is about to be from where it belongs, in m.
    """
    numbers = _REST + old["offset"]
    height = numbers[:, HEIGHT]
    told = (numbers[:, VELOCITY] / SLOWEST).square().sum(1, keepdim=True) > 1
    spread = largest(old["homes"]) > _NEAR
    in_jump = (old["jump"] > 0) & (old["jump"] < gait.JUMP_LANDED)
    shove = torch.where(spread, _SPREAD_SHOVE, torch.where(old["weight"] != 0, _ONE_LEG_SHOVE, SHOVE))
    tipping = (old["weight"] != 0) & (imbalance.norm(dim=1, keepdim=True) > _TIPPING)
    shoved = tipping | (~in_jump & (velocity[:, :2].norm(dim=1, keepdim=True) > shove))
    recovering = torch.maximum(old["recovering"] - DT, RECOVERY * shoved)
    calm = recovering <= 0

    homes_goal = (goal[:, STANCE] @ _HOMES) * (calm & ~told)
    misplaced = largest(homes_goal - old["homes"]) > _NEAR
    busy = (old["weight"] != 0) | (old["jump"] > 0)
    placing = misplaced & ~busy & (height > _STEPPING_HEIGHT - 0.03)
    stepping = torch.maximum(old["stepping"] - DT, torch.maximum(_LAST_STEP * told + RECOVERY * shoved, DT * placing))
    closing = torch.where(spread, DT / _GATE_SHUTS, DT / _GATE_CLOSES)
    gate = (old["gate"] + torch.where(stepping > 0, DT / _GATE_OPENS, -closing)).clamp(0, 1)
    phase = _advance_phase(old, numbers, gate)
    in_air = gait.airborne(numbers, phase, gate).repeat_interleave(3, 1)
    homes = approach(old["homes"], homes_goal, in_air * _FOOT_SPEED * DT)

    ready = calm & ~misplaced & (gate <= 0)
    side_goal = is_kind(goal, Kind.LEFT_FOOT_UP) - is_kind(goal, Kind.RIGHT_FOOT_UP)
    posed = (old["weight"] != 0) | (largest((goal[:, :NUMBERS] - numbers) * _POSTURE_NUMBERS) < _POSED)
    side = side_goal * (ready & posed & (old["jump"] <= 0) & (height > commands.MIN_ONE_LEG_HEIGHT - 0.02))
    pace = torch.where(calm, 1.0, _HURRY)
    foot_down = largest(numbers[:, FOOT]) < _NEAR
    weight = approach(old["weight"], side, foot_down * pace * DT / _WEIGHT_SHIFT)
    on_one_leg = weight * side > 0.999

    jump_goal = is_kind(goal, Kind.JUMP) > 0
    poised = ready & posed & is_steady(velocity)
    takes_off = jump_goal & poised & (weight == 0) & (height > commands.STANDING_HEIGHT - 0.01)
    jump = (old["jump"] + DT) * (takes_off | (old["jump"] > 0)) * (old["jump"] < gait.JUMP_TIME)

    may_walk = ~busy & ~spread & (height > commands.MIN_WALKING_HEIGHT - 0.02)
    rises = misplaced | (~calm & ~told)
    shifting = (weight != 0) & ~(on_one_leg & (numbers[:, FOOT][:, 2:3] > _CLEAR))
    height_goal = _height_goal(goal, numbers, gate, weight, jump, rises)
    wanted = torch.cat(
        [
            goal[:, VELOCITY] * may_walk,
            torch.where(shifting, height_goal.clamp(max=_SHIFTING_HEIGHT), height_goal),
            goal[:, LEAN.start : POSE.stop],
            numbers[:, STANCE],
            _foot_goal(goal[:, FOOT], numbers[:, FOOT], on_one_leg, calm),
        ],
        1,
    )
    posture_pace = torch.where(busy, _CAREFUL, 1.0)
    max_change = _MAX_CHANGE * (1 + (pace - 1) * _FOOT_NUMBERS + (posture_pace - 1) * _POSTURE_NUMBERS)
    numbers = approach(numbers, numbers + _SMOOTHING * (wanted - numbers), max_change)

    far = largest((goal[:, :NUMBERS] - numbers) * (_MAX_CHANGE > 0)) > 2 * _NEAR
    on_its_way = far | misplaced | (weight != side_goal) | (~told & (gate > 0)) | (jump_goal ^ (jump > 0))
    state = {
        "offset": numbers - _REST,
        "phase": phase,
        "gate": gate,
        "stepping": stepping,
        "recovering": recovering,
        "homes": homes,
        "weight": weight,
        "jump": jump,
    }
    return state, on_its_way


def is_steady(velocity: Tensor) -> Tensor:
    """(batch, 1): whether a robot with this estimated velocity (batch, 3) has stopped rocking."""
    return velocity.norm(dim=1, keepdim=True) < _STEADY


def _advance_phase(old: Parts, numbers: Tensor, gate: Tensor) -> Tensor:
    """On one leg, the clock waits where the raised foot swings, so that a shove steps with that foot first."""
    phase = old["phase"] + DT / gait.timing(numbers).period
    waiting = (old["weight"] != 0) & (gate <= 0)
    return torch.where(waiting, torch.where(old["weight"] > 0, 0.1, 0.6), phase - phase.floor())


def _height_goal(goal: Tensor, numbers: Tensor, gate: Tensor, weight: Tensor, jump: Tensor, rises: Tensor) -> Tensor:
    """The goal's height, held within what the present activity needs."""
    lowest = torch.cat(
        [
            commands.MIN_WALKING_HEIGHT * (gate > 0),
            commands.MIN_ONE_LEG_HEIGHT * (weight != 0),
            _STEPPING_HEIGHT * rises,
            _RUNNING_HEIGHT * (numbers[:, :1] > commands.MAX_WALKING_SPEED),
            commands.STANDING_HEIGHT * (jump > 0),
        ],
        1,
    )
    return torch.maximum(goal[:, HEIGHT], largest(lowest))


def _foot_goal(goal: Tensor, foot: Tensor, on_one_leg: Tensor, calm: Tensor) -> Tensor:
    """The raised foot goes up before it goes out, and comes back over its place before it comes down."""
    level, up, angles = foot.split([2, 1, 2], 1)
    away = calm & (largest(torch.cat([level, 0.2 * angles], 1)) > 2 * _NEAR)
    up_goal = torch.where(on_one_leg, goal[:, 2:3], torch.maximum(_CLEAR + 0.6 * largest(level), 0.5 * up) * away)
    free = on_one_leg & (up > _CLEAR)
    return torch.cat([goal[:, :2] * free, up_goal, goal[:, 3:] * free], 1)
