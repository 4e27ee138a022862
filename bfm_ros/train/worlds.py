"""Many randomised robots, on MuJoCo's CPU batches or on MuJoCo Warp, behind the same tensors."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch
from torch import Tensor

from bfm_ros.arrays import Array
from bfm_ros.errors import ConfigError
from bfm_ros.sim.scene import build_scene
from bfm_ros.train.recipe import Randomisation
from bfm_ros.train.robot import Robot
from bfm_ros.train.shapes import add_boxes, reshape
from bfm_ros.train.tensors import as_tensor

_SOLVER_ITERATIONS = 10
_LINE_SEARCH_ITERATIONS = 20
_DAMPED = 0.65  # the share of robots whose joints get more damping than the MJCF's
_MAX_CONTACTS = 48  # for each robot, on Warp
_MAX_CONSTRAINTS = 256


class Worlds(ABC):
    """`count` robots with position servos, each on a floor of its own. The last share `reshaped` have other shapes.

    The tensors are MuJoCo's fields with the robot first. They are live: writing to one changes the simulation. Those
    from `xpos` on are results, and lag the state by one step of the physics.
    """

    qpos: Tensor
    qvel: Tensor
    ctrl: Tensor
    xfrc_applied: Tensor
    qacc_warmstart: Tensor
    xpos: Tensor
    xquat: Tensor
    actuator_force: Tensor
    qfrc_bias: Tensor

    def __init__(self, robot: Robot, count: int, ranges: Randomisation, reshaped: float = 0) -> None:
        self.count = count
        scene = build_scene(robot.spec, robot.mjcf)
        if reshaped:
            add_boxes(scene, ranges)
        self.model = scene.compile()
        self.model.opt.iterations = _SOLVER_ITERATIONS
        self.model.opt.ls_iterations = _LINE_SEARCH_ITERATIONS
        self.substeps = round(robot.dt / robot.spec.timestep)
        if not np.isclose(self.substeps * robot.spec.timestep, robot.dt):
            raise ConfigError("the control period must be a whole number of the robot's timesteps")
        fields = _randomise(self.model, count, ranges, robot.heaviest_link + 1)
        if reshaped and (ranges.shape or ranges.boxes):
            fields |= reshape(self.model, robot, ranges, np.arange(count) >= count - round(reshaped * count))
        self.joint_damping = as_tensor(fields["dof_damping"][:, 6:])  # (count, joints), N m s/rad, on the CPU
        bind = self._open(fields)
        for name in Worlds.__annotations__:
            setattr(self, name, bind(name))

    def place(self, rows: Tensor | slice, qpos: Tensor, qvel: Tensor) -> None:
        """Puts the robots in `rows` into these states, with their targets where their joints are."""
        self.qpos[rows] = qpos.to(self.qpos)
        self.qvel[rows] = qvel.to(self.qvel)
        self.ctrl[rows] = qpos[:, 7:].to(self.ctrl)
        self.qacc_warmstart[rows] = 0

    def advance(self, targets: Tensor, delay: Tensor) -> None:
        """One control period. `targets` (count, joints) reach each robot after `delay` (count, 1) physics steps."""
        for substep in range(self.substeps):
            self.ctrl.copy_(torch.where(delay <= substep, targets, self.ctrl))
            self.step()

    @abstractmethod
    def step(self) -> None:
        """One step of the physics."""

    @abstractmethod
    def _open(self, fields: dict[str, Array]) -> Callable[[str], Tensor]:
        """Starts the simulator with each robot's own model `fields`, and returns what binds a field of its data."""


class CpuWorlds(Worlds):
    """On as many threads as torch has."""

    def step(self) -> None:
        """One step of the physics."""
        self._batch.step()

    def _open(self, fields: dict[str, Array]) -> Callable[[str], Tensor]:
        self._batch = Batch(self.model, self.count, nthread=torch.get_num_threads())
        for name, values in fields.items():
            self._batch.expand(name)[:] = values
        return self._bind

    def _bind(self, name: str) -> Tensor:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")  # results are only read
            return torch.from_numpy(self._batch.bind(name))


class WarpWorlds(Worlds):
    """On `device`, which is "cuda" or Warp's own "cpu"."""

    def __init__(self, robot: Robot, count: int, ranges: Randomisation, device: str, reshaped: float = 0) -> None:
        self._device = device
        super().__init__(robot, count, ranges, reshaped)

    def step(self) -> None:
        """One step of the physics."""
        self._launch()

    def _open(self, fields: dict[str, Array]) -> Callable[[str], Tensor]:
        import mujoco_warp
        import warp

        warp.config.log_level = warp.LOG_WARNING
        warp.set_device(self._device)
        model = mujoco_warp.put_model(self.model, dict.fromkeys(fields, self.count))
        model.opt.warn_overflow = 0  # a solver that runs out of iterations would print on every step
        data = mujoco_warp.make_data(self.model, self.count, nconmax=_MAX_CONTACTS, njmax=_MAX_CONSTRAINTS)
        for name, values in fields.items():
            warp.to_torch(getattr(model, name))[:] = torch.tensor(values, dtype=torch.float32)
        self._step = lambda: mujoco_warp.step(model, data)  # it also keeps alive what a captured graph points to
        self._launch = self._step
        if self._device == "cuda":
            self._step()  # which compiles the kernels, as a capture cannot
            with warp.ScopedCapture() as capture:
                self._step()
            self._launch = lambda: warp.capture_launch(capture.graph)
        return lambda name: warp.to_torch(getattr(data, name))


def open_worlds(robot: Robot, count: int, ranges: Randomisation, device: str, reshaped: float = 0) -> Worlds:
    """The faster simulator for `device`."""
    if device == "cpu":
        return CpuWorlds(robot, count, ranges, reshaped)
    return WarpWorlds(robot, count, ranges, device, reshaped)


def _randomise(model: mujoco.MjModel, count: int, ranges: Randomisation, trunk: int) -> dict[str, Array]:
    def uniform(bounds: tuple[float, float], size: int) -> Array:
        return torch.empty(count, size).uniform_(*bounds).numpy()

    names = ("geom_friction", "actuator_gainprm", "actuator_biasprm", "dof_armature", "dof_damping", "body_ipos")
    fields = {name: np.repeat(getattr(model, name)[None], count, 0) for name in names}
    stiffness = uniform(ranges.stiffness, model.nu)
    fields["geom_friction"][..., 0] = uniform(ranges.friction, 1)
    fields["actuator_gainprm"][..., 0] *= stiffness
    fields["actuator_biasprm"][..., 1] *= stiffness
    fields["actuator_biasprm"][..., 2] *= uniform(ranges.damping, model.nu)
    fields["dof_armature"] *= uniform(ranges.armature, model.nv)
    fields["dof_damping"][:, 6:] += uniform(ranges.joint_damping, 1) * (uniform((0, 1), 1) < _DAMPED)
    fields["body_ipos"][:, trunk] += uniform((-ranges.centre_of_mass, ranges.centre_of_mass), 3)
    return fields
