"""Simulated robots with position servos and a gantry."""

from functools import cached_property
from pathlib import Path

import mujoco
import numpy as np
from mujoco.batch import Batch

from bfm_ros.arrays import Array
from bfm_ros.errors import ConfigError
from bfm_ros.model.bundle import Bundle
from bfm_ros.robot.state import States
from bfm_ros.sim.conditions import NOMINAL, Conditions
from bfm_ros.sim.scene import build_scene

_CLEARANCE = 0.01  # m between the feet and the floor on the gantry
# MuJoCo's soft contacts let a foot creep under any steady sideways load, where a real floor would hold it. Its noslip
# solver ends that. Only a robot that stands gets it; one that moves or is low keeps the contacts that it trained on.
_NOSLIP_ITERATIONS = 2
_AT_REST = 0.04  # m/s of the base
_STANDING = 0.75  # of its height in the default pose
_UNSATURATED = 0.999  # of a motor's effort limit
_DIVERGENCE_WARNINGS = [
    int(mujoco.mjtWarning.mjWARN_BADQPOS),
    int(mujoco.mjtWarning.mjWARN_BADQVEL),
    int(mujoco.mjtWarning.mjWARN_BADQACC),
]


class Plant:
    """`count` copies of the bundle's robot, which start standing. `mjcf` is `build_scene`'s `other`."""

    def __init__(
        self,
        bundle: Bundle,
        count: int = 1,
        mjcf: str | Path | None = None,
        timestep: float | None = None,
        conditions: Conditions = NOMINAL,
    ) -> None:
        robot = bundle.robot
        self._standing = bundle.kinematics.standing(robot.column("default"))
        self._hanging = self._standing.qpos[0, :7] + (0, 0, _CLEARANCE, 0, 0, 0, 0)
        scene = build_scene(robot, bundle.mjcf, Path(mjcf).expanduser() if mjcf else None)
        scene.option.timestep = timestep or robot.timestep
        conditions.shape(scene, robot)
        base = _add_gantry(scene, robot.joint_names[0], self._hanging)
        self.model = scene.compile()

        joints = [self.model.joint(name) for name in robot.joint_names]
        self.base: int = self.model.body(base).id
        free = self.model.joint(self.model.body_jntadr[self.base])
        self._qpos = np.concatenate([free.qposadr + np.arange(7), *(joint.qposadr for joint in joints)])
        self._qvel = np.concatenate([free.dofadr + np.arange(6), *(joint.dofadr for joint in joints)])
        self._gantry = self.model.equality("bfm_gantry").id

        self.sim = Batch(self.model, count, nthread=1 if count == 1 else 0)
        self._torque = self.sim.bind("actuator_force")
        self._noslip = self.sim.expand("opt.noslip_iterations")
        self._kp = robot.column("kp")
        self._kd = robot.column("kd")
        self._effort_limits = self.model.actuator_forcerange[:, 1]
        self._limp_kd: Array | None = None  # N m s/rad, while no servo is stiff
        self.reset()

    @property
    def time(self) -> float:
        """Seconds since `reset`."""
        return float(self.sim.bind("time")[0])

    @property
    def states(self) -> States:
        """A copy of each robot's state."""
        return States(self.sim.bind("qpos")[:, self._qpos], self.sim.bind("qvel")[:, self._qvel])

    @property
    def diverged(self) -> Array:
        """Which robots MuJoCo has put back at its own start since `reset`, because their numbers blew up."""
        return self.sim.warning[:, _DIVERGENCE_WARNINGS, 1].any(1)

    @property
    def torque(self) -> Array:
        """The servos' torques (robots, joints) over the latest step, in N m."""
        return self._torque

    def reset(self, states: States | None = None) -> None:
        """Back to time 0, off the gantry, in `states` or standing in the default pose."""
        states = states or self._standing
        self.sim.reset()
        self.sim.bind("qpos")[:, self._qpos] = states.qpos
        self.sim.bind("qvel")[:, self._qvel] = states.qvel
        self.command(states.joint_pos)

    def pose(self, data: mujoco.MjData, state: States) -> mujoco.MjData:
        """Puts `data`, which is of `model`, in one robot's state, to be drawn."""
        data.qpos[self._qpos] = state.qpos[0]
        mujoco.mj_kinematics(self.model, data)
        return data

    def geom_poses(self, geoms: list[int]) -> tuple[Array, Array]:
        """Their positions (geoms, 3) in m and their rotations (geoms, 3, 3), in the first robot's world."""
        if not geoms:
            return np.empty((0, 3)), np.empty((0, 3, 3))
        self._data.qpos[:] = self.sim.bind("qpos")[0]
        mujoco.mj_kinematics(self.model, self._data)
        return self._data.geom_xpos[geoms], self._data.geom_xmat[geoms].reshape(-1, 3, 3)

    @cached_property
    def _data(self) -> mujoco.MjData:
        return mujoco.MjData(self.model)

    def set_gantry(self, held: bool) -> None:
        """Hangs the robots upright at the origin, or lets them go."""
        if held:
            self.sim.bind("qpos")[:, self._qpos[:7]] = self._hanging
            self.sim.bind("qvel")[:, self._qvel[:6]] = 0
        self.sim.bind("eq_active")[:, self._gantry] = held

    def push(self, velocity: Array) -> None:
        """Adds a world-frame velocity in m/s: one for all robots, or one for each."""
        self.sim.bind("qvel")[:, self._qvel[:3]] += velocity

    def command(self, targets: Array | None, kp: Array | None = None, kd: Array | None = None) -> None:
        """Sets the servos' targets in rad, with the bundle's gains unless others are given. None means damping."""
        kp = (self._kp if kp is None else kp) * (targets is not None)
        kd = self._kd if kd is None else kd
        self._limp_kd = None if kp.any() else kd
        bias = self.sim.expand("actuator_biasprm")
        bias[..., 1] = -kp
        bias[..., 2] = -kd
        self.sim.expand("actuator_gainprm")[..., 0] = kp
        self.sim.bind("ctrl")[:] = 0 if targets is None else targets

    def advance(self, steps: int) -> Array:
        """Steps the physics. Returns each robot's work in J: absolute torque times speed, over all joints and steps."""
        qvel = self.sim.bind("qvel")
        is_still = np.linalg.norm(qvel[:, self._qvel[:3]], axis=1) < _AT_REST
        is_tall = self.sim.bind("qpos")[:, self._qpos[2]] > _STANDING * self._standing.base_pos[0, 2]
        self._noslip[:] = _NOSLIP_ITERATIONS * (is_still & is_tall)
        power = np.zeros(self.sim.nsim)
        for _ in range(steps):
            if self._limp_kd is not None:
                self._saturate_damping(self._limp_kd, qvel[:, self._qvel[6:]])
            self.sim.step()
            power += np.abs(self._torque * qvel[:, self._qvel[6:]]).sum(1)
        return power * self.model.opt.timestep

    def _saturate_damping(self, kd: Array, speeds: Array) -> None:
        """Gives each joint the torque -kd * speed, up to its motor's limit, by way of its gain.

        MuJoCo integrates a servo that its own limit has clamped explicitly, and a light joint would then chatter.
        """
        strongest = _UNSATURATED * self._effort_limits / np.abs(speeds).clip(min=mujoco.mjMINVAL)
        self.sim.expand("actuator_biasprm")[..., 2] = -np.minimum(kd, strongest)


def _add_gantry(scene: mujoco.MjSpec, joint: str, pose: Array) -> str:
    """Adds a weld, at first inactive, that holds the base at `pose`. Returns the base's name."""
    base = scene.joint(joint).parent
    while base.parent.name != "world":
        base = base.parent
    if not any(joint.type == mujoco.mjtJoint.mjJNT_FREE for joint in base.joints):
        raise ConfigError(f"the MuJoCo model's base, '{base.name}', has no free joint")
    base.name = base.name or "bfm_base"
    base.pos = pose[:3]
    base.quat = pose[3:]

    weld = scene.add_equality(name="bfm_gantry", type=mujoco.mjtEq.mjEQ_WELD, objtype=mujoco.mjtObj.mjOBJ_BODY)
    weld.name1 = base.name
    weld.active = False
    weld.data[:10] = 0  # no relative pose, so it holds the base where the model places it
    weld.data[10] = 1  # it holds the orientation too
    weld.solref = (0.01, 1)
    weld.solimp[:2] = 0.999
    return base.name
