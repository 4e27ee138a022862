"""The whole-body controller: sensors and a command in, joint targets out. The exported policy is this module.

One of its two halves drives at a time. They hand over where both can stand: at rest, in the default pose.
"""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.jit._script import script
from torch.jit._trace import trace

from bfm_ros.g1.spec import G1, LEGS
from bfm_ros.train.tensors import as_tensor, clamp, largest
from recipes.g1.controller import commands, floor, sequence, upright
from recipes.g1.controller.body import Sensors, gravity_direction
from recipes.g1.controller.commands import Kind
from recipes.g1.controller.layout import Layout, Parts

MEMORY = Layout(
    # What a bundle's `intent` points to.
    pitch=1,
    drop=1,
    settling=1,
    rising=1,
    began=1,  # 1 once a request to get up has been seen
    on_path=1,  # 1 unless the robot is still straightening out, or taking a path's last pose
    down=1,  # 1 while the floor controller drives
    upright=upright.MEMORY.size,
    floor=floor.MEMORY.size,
)
_RESULT = Layout(targets=len(G1.joints), memory=MEMORY.size)

_STANDING_TILT = 0.4  # rad, within which a robot that is asked to get up may be standing already
_STANDING_BEND = 0.8  # rad of any leg joint, likewise
_TIDYING_STEPS = 0.5  # s of stepping after the floor, to put the feet back in their places
_STAND = as_tensor(commands.STAND)[None]
_DEFAULT_LEGS = as_tensor(G1.column("default")[LEGS])
_LOWER = as_tensor(G1.column("lower"))
_UPPER = as_tensor(G1.column("upper"))
_BACK_ON_ITS_FEET = torch.zeros(upright.MEMORY.size)
_BACK_ON_ITS_FEET[upright.MEMORY.index("sequence") + sequence.STATE.index("stepping")] = _TIDYING_STEPS


class _UprightHalf:
    """A tick of the upright controller, which hands over once it is at rest and the goal is on the floor."""

    def __init__(self, network: nn.Module, agile_network: nn.Module) -> None:
        self.network = network
        self.agile_network = agile_network

    def tick(self, sensors: list[Tensor], goal: Tensor, memory: Tensor, starts: Tensor) -> Tensor:
        old = MEMORY.split(memory)
        wants_floor = largest(goal[:, commands.NUMBERS + Kind.KNEEL :]) > 0
        own_goal = torch.where(wants_floor, _STAND, goal)
        reference = upright.observe(Sensors(*sensors), own_goal, upright.MEMORY.split(old["upright"]))
        observation = reference.observation
        output = torch.where(reference.agile, self.agile_network(observation), self.network(observation))
        action, velocity = output.split([len(upright.ACTION_MIRROR), 3], 1)
        targets, own_memory = upright.act(reference, action, velocity)
        settling = (reference.on_its_way | wants_floor).float()
        rising = old["rising"] * settling
        steady = sequence.is_steady(own_memory["velocity"])
        new = old | {
            "pitch": reference.plan.stance.pitch,
            "drop": commands.STANDING_HEIGHT - reference.plan.stance.height,
            "settling": settling,
            "rising": rising,
            "began": rising,
            "on_path": rising,
            "down": (wants_floor & ~reference.on_its_way & steady).float(),
            "upright": upright.MEMORY.join(own_memory),
        }
        return _RESULT.join({"targets": targets, "memory": MEMORY.join(new)})


class _FloorHalf:
    """A tick of the floor controller, which hands over when its path comes back to standing."""

    def __init__(self, network: nn.Module, table: Tensor) -> None:
        self.network = network
        self.table = table

    def tick(self, sensors: list[Tensor], goal: Tensor, memory: Tensor, starts: Tensor) -> Tensor:
        old = MEMORY.split(memory)
        measured = Sensors(*sensors)
        own_memory = floor.begin_rising(floor.MEMORY.split(old["floor"]), measured.joint_pos, starts)
        reference = floor.observe(measured, goal, own_memory, self.table)
        action = self.network(reference.observation)[:, : len(floor.ACTION_MIRROR)]
        targets, own_memory = floor.act(reference, action)
        down = (own_memory["position"] > 0).float()
        new = {
            "pitch": reference.row["pitch"],
            "drop": commands.STANDING_HEIGHT - reference.row["height"],
            "settling": torch.maximum(reference.on_its_way.float(), 1 - down),
            "rising": old["rising"],
            "began": old["rising"],
            "on_path": reference.in_pose.float(),
            "down": down,
            "upright": 0 * down + _BACK_ON_ITS_FEET,
            "floor": floor.MEMORY.join(own_memory) * down,
        }
        return _RESULT.join({"targets": targets, "memory": MEMORY.join(new)})


def _switch(upright_half: Callable[..., Tensor], floor_half: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Each robot's result from the half that drives it. A half that drives none is not run, which halves a tick."""

    def run(sensors: list[Tensor], goal: Tensor, memory: Tensor, starts: Tensor, down: Tensor) -> Tensor:
        result = down  # only ever broadcast, where the floor half drives all
        if bool(down.min() <= 0):
            result = upright_half(sensors, goal, memory, starts)
        if bool(down.max() > 0):
            result = torch.where(down > 0, floor_half(sensors, goal, memory, starts), result)
        return result

    return run


class Controller(nn.Module):
    """The three trained networks, and the `table` (routes, paths.ROWS, paths.ROW.size) of paths to the floor."""

    def __init__(
        self, upright_network: nn.Module, agile_network: nn.Module, floor_network: nn.Module, table: Tensor
    ) -> None:
        super().__init__()
        self.halves = (_UprightHalf(upright_network, agile_network), _FloorHalf(floor_network, table))
        self.switch = _switch(*(half.tick for half in self.halves))

    def forward(self, sensors: Sensors, command: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Joint targets (batch, 29) in rad and the next `MEMORY`, on the way to the feasible `command`."""
        old = MEMORY.split(memory)
        goal = torch.where(old["rising"] > 0, _STAND, command)
        starts = _starts_to_get_up(sensors, old)
        result = _RESULT.split(self.switch([*sensors], goal, memory, starts, old["down"] + starts))
        return clamp(result["targets"], _LOWER, _UPPER), result["memory"]

    def keep_branches(self) -> None:
        """Prepares for export. A plain trace would record only the half that its example took."""
        sizes = (len(G1.joints), len(G1.joints), 4, 3)
        example = (
            [torch.ones(2, size) for size in sizes],
            _STAND.repeat(2, 1),
            torch.zeros(2, MEMORY.size),
            torch.ones(2, 1) > 0,
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # TorchScript is deprecated, but the exporter for this opset needs it
            halves = [trace(half.tick, example, check_trace=False) for half in self.halves]
            self.switch = script(_switch(*halves))


def _starts_to_get_up(sensors: Sensors, old: Parts) -> Tensor:
    """(batch, 1): whether an attempt to get up starts on this tick, be it the first or a retry."""
    tilt_error = (gravity_direction(sensors.base_quat) - floor.gravity_at(old["pitch"])).norm(dim=1, keepdim=True)
    bent = largest(sensors.joint_pos[:, LEGS] - _DEFAULT_LEGS) > _STANDING_BEND
    first = (old["began"] <= 0) & (bent | (tilt_error > _STANDING_TILT))
    retry = (old["on_path"] > 0) & (tilt_error > floor.LOST)
    return (old["rising"] > 0) & (first | retry)
