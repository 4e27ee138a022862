"""Simulated robots with position servos and a gantry."""

from pathlib import Path

import mujoco
import numpy as np
from mujoco.batch import Batch

from bfm_ros.arrays import Array
from bfm_ros.errors import ConfigError
from bfm_ros.model.bundle import Bundle
from bfm_ros.robot.state import States
from bfm_ros.sim.scene import build_scene

_CLEARANCE = 0.01  # m between the feet and the floor on the gantry


class Plant:
    """`count` copies of the bundle's robot, or of `mjcf`, which has the same joint names. They start standing."""

    def __init__(
        self, bundle: Bundle, count: int = 1, mjcf: str | Path | None = None, timestep: float | None = None
    ) -> None:
        robot = bundle.robot
        self._standing = bundle.kinematics.standing(robot.column("default"))
        self._hanging = self._standing.qpos[0, :7] + (0, 0, _CLEARANCE, 0, 0, 0, 0)
        scene = build_scene(robot, Path(mjcf).expanduser() if mjcf else bundle.mjcf)
        scene.option.timestep = timestep or robot.timestep
        base = _add_gantry(scene, robot.joint_names[0], self._hanging)
        self.model = model = scene.compile()
        joints, free = [model.joint(name) for name in robot.joint_names], model.joint(model.body(base).jntadr[0])
        self._qpos = np.concatenate([free.qposadr + np.arange(7), *(joint.qposadr for joint in joints)])
        self._qvel = np.concatenate([free.dofadr + np.arange(6), *(joint.dofadr for joint in joints)])
        self._gantry = model.equality("bfm_gantry").id

        self.sim = Batch(model, count, nthread=1 if count == 1 else 0)
        self._torque, self._kp, self._kd = self.sim.bind("actuator_force"), robot.column("kp"), robot.column("kd")
        self.reset()

    @property
    def time(self) -> float:
        """Seconds since `reset`."""
        return float(self.sim.bind("time")[0])

    @property
    def states(self) -> States:
        return States(self.sim.bind("qpos")[:, self._qpos], self.sim.bind("qvel")[:, self._qvel])

    @property
    def diverged(self) -> Array:
        """Which robots MuJoCo has put back at its own start since `reset`, because their numbers blew up."""
        bad = [
            int(mujoco.mjtWarning.mjWARN_BADQPOS),
            int(mujoco.mjtWarning.mjWARN_BADQVEL),
            int(mujoco.mjtWarning.mjWARN_BADQACC),
        ]
        return self.sim.warning[:, bad, 1].any(1)

    @property
    def torque(self) -> Array:
        return self._torque

    def reset(self, states: States | None = None) -> None:
        """Back to time 0, off the gantry, in `states` or standing in the default pose."""
        states = states or self._standing
        self.sim.reset()
        self.sim.bind("qpos")[:, self._qpos], self.sim.bind("qvel")[:, self._qvel] = states.qpos, states.qvel
        self.command(states.joint_pos)

    def pose(self, data: mujoco.MjData, state: States) -> mujoco.MjData:
        """Puts `data`, which is of `model`, in one robot's state, to be drawn."""
        data.qpos[self._qpos] = state.qpos[0]
        mujoco.mj_kinematics(self.model, data)
        return data

    def set_gantry(self, held: bool) -> None:
        """Hangs the robots upright at the origin, or lets them go."""
        if held:
            self.sim.bind("qpos")[:, self._qpos[:7]], self.sim.bind("qvel")[:, self._qvel[:6]] = self._hanging, 0
        self.sim.bind("eq_active")[:, self._gantry] = held

    def push(self, velocity: Array) -> None:
        """Adds a world-frame velocity, in m/s."""
        self.sim.bind("qvel")[:, self._qvel[:3]] += velocity

    def command(self, targets: Array | None, kp: Array | None = None, kd: Array | None = None) -> None:
        """Sets the servos' targets, with the bundle's gains unless others are given. None means damping."""
        kp = (self._kp if kp is None else kp) * (targets is not None)
        # MuJoCo does not integrate a saturated servo's damping implicitly, so any more makes light joints chatter.
        kd = self._kd if kd is None else np.where(kp > 0, kd, np.minimum(kd, self._kd))
        gain, bias = self.sim.expand("actuator_gainprm"), self.sim.expand("actuator_biasprm")
        gain[..., 0], bias[..., 1], bias[..., 2] = kp, -kp, -kd
        self.sim.bind("ctrl")[:] = 0 if targets is None else targets

    def advance(self, steps: int) -> Array:
        """Steps the physics. Returns each robot's work in J: absolute torque times speed, over all joints and steps."""
        qvel, power = self.sim.bind("qvel"), np.zeros(self.sim.nsim)
        for _ in range(steps):
            self.sim.step()
            power += np.abs(self._torque * qvel[:, self._qvel[6:]]).sum(1)
        return power * self.model.opt.timestep


def _add_gantry(scene: mujoco.MjSpec, joint: str, pose: Array) -> str:
    """Adds a weld, at first inactive, that holds the base at `pose`. Returns the base's name."""
    base = scene.joint(joint).parent
    while base.parent.name != "world":
        base = base.parent
    if not any(joint.type == mujoco.mjtJoint.mjJNT_FREE for joint in base.joints):
        raise ConfigError(f"the MuJoCo model's base, '{base.name}', has no free joint")
    base.name, base.pos, base.quat = base.name or "bfm_base", pose[:3], pose[3:]
    weld = scene.add_equality(name="bfm_gantry", type=mujoco.mjtEq.mjEQ_WELD, objtype=mujoco.mjtObj.mjOBJ_BODY)
    weld.name1, weld.active = base.name, False
    weld.data[:10], weld.data[10] = 0, 1  # no relative pose, so it holds the base where the model places it
    weld.solref, weld.solimp[:2] = (0.01, 1), 0.999
    return base.name
