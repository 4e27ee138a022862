"""Many G1s, each with its own body, motors, floor, delay and sensor errors, so that the controller fits none alone."""

import mujoco
import numpy as np
from mujoco.batch import Batch
from scipy.spatial.transform import Rotation

from bfm_ros.arrays import Array
from bfm_ros.g1.motors import HARDWARE_TYPES, motor
from bfm_ros.g1.spec import DT, G1, LEGS, MJCF
from bfm_ros.robot.state import States
from bfm_ros.sim.scene import build_scene
from bfm_ros.train.tensors import as_tensor
from recipes.g1.config import Randomisation
from recipes.g1.controller.body import Sensors

SUBSTEPS = round(DT / G1.timestep)
# m, in the foot's frame
SOLE_CORNERS = np.array([(-0.05, 0.025, -0.035), (-0.05, -0.025, -0.035), (0.12, 0.03, -0.035), (0.12, -0.03, -0.035)])
_GRAVITY = 9.81  # m/s^2
_START_HEIGHT = 0.79  # m
_FELLING_PUSH = 2.0  # m/s
_FLAILING = 2.0  # rad/s
_FALL_TIME = 3.0  # s
_STANCE_NOISE = 0.04  # rad
_HANDS = ("left_wrist_yaw_link", "right_wrist_yaw_link")
_DEFAULT = G1.column("default")
_MAX_STEP = G1.column("max_step")
_LOWER = G1.column("lower")
_UPPER = G1.column("upper")


class World:
    """`count` robots. `spread` scales every randomisation: 1 for training, and 0 for the nominal robot.

    The floor is always level, and a slope tilts gravity. Welding the wrists saves a third of the physics' cost.
    """

    def __init__(
        self, count: int, rng: np.random.Generator, ranges: Randomisation, spread: float, weld_wrists: bool
    ) -> None:
        self.count = count
        self._rng = rng
        self._ranges = ranges
        self._spread = spread
        self.free = np.array([not (weld_wrists and "wrist" in name) for name in G1.joint_names])
        self.model = self._compile()
        self.sim = Batch(self.model, count)
        self.qpos = self.sim.bind("qpos")
        self.qvel = self.sim.bind("qvel")
        self.torque = self.sim.bind("actuator_force")  # N m
        self.link_pos = self.sim.bind("xpos")
        self.link_quat = self.sim.bind("xquat")
        self.com = self.sim.bind("subtree_com")[:, 1]  # m
        self.gravity = self.sim.expand("opt.gravity")  # m/s^2
        self.feet = [self.model.body(name).id for name in G1.feet]
        self.targets = np.tile(_DEFAULT, (count, 1))  # rad, the latest that the servos were sent
        self.rough = np.zeros(count, bool)  # which robots are on a slope or have a large IMU bias
        self._ctrl = self.sim.bind("ctrl")
        self._delay = np.zeros(count, int)  # physics steps
        self._encoder_bias = np.zeros((count, len(self.free)))  # rad
        self._slope = np.zeros((count, 3))  # rad: a rotation vector from the floor's frame to a level one
        self._imu_bias = np.zeros((count, 3))  # rad: a rotation vector
        self._randomise_bodies()
        self._randomise_motors()
        self.reset(np.arange(count))

    @property
    def states(self) -> States:
        """The true states, as views. They lack the wrists if those are welded."""
        return States(self.qpos, self.qvel)

    def reset(self, ids: Array, start: States | None = None) -> None:
        """Puts these robots in `start`, or stands them up, with new servos, floors and sensor errors."""
        self.sim.reset(ids, stage=mujoco.mjtStage.mjSTAGE_NONE)
        count = len(ids)
        if start:
            self.qpos[ids] = np.hstack([start.qpos[:, :7], start.joint_pos[:, self.free]])
            self.qvel[ids] = np.hstack([start.qvel[:, :6], start.joint_vel[:, self.free]])
            self.targets[ids] = start.joint_pos.clip(_LOWER, _UPPER)
        else:
            self.qpos[ids, 2] = _START_HEIGHT + self._noise(0.005, count)
            self.qpos[ids, 7:] = _DEFAULT[self.free] + self._noise(0.04, count, self.model.nu)
            self.targets[ids] = _DEFAULT
        self._ctrl[ids] = self.targets[ids][:, self.free]
        self._randomise_episodes(ids)
        self.sim.forward(ids, mujoco.mjtStage.mjSTAGE_POS)

    def misplace_feet(self, ids: Array) -> None:
        """Moves the feet of these standing robots a little out of place, as walking leaves them."""
        split, width, left_yaw, right_yaw = self._noise(_STANCE_NOISE, 4, len(ids))
        left = [split, width, 2 * left_yaw, 0 * split, -split, -width]
        right = [-split, -width, 2 * right_yaw, 0 * split, split, width]
        self.qpos[ids, 7 : 7 + LEGS.stop] += np.column_stack([*left, *right])
        self.sim.forward(ids, mujoco.mjtStage.mjSTAGE_POS)

    def step(self, targets: Array) -> Array:
        """One control period under (count, 29) targets, limited as the tick limits them. Returns the power in W."""
        self.targets = targets.clip(self.targets - _MAX_STEP, self.targets + _MAX_STEP).clip(_LOWER, _UPPER)
        power = np.zeros(self.count)
        for substep in range(SUBSTEPS + 1):
            due = self._delay == substep
            self._ctrl[due] = self.targets[due][:, self.free]
            if substep < SUBSTEPS:
                self.sim.step()
                power += np.abs(self.torque * self.qvel[:, 6:]).sum(1) / SUBSTEPS
        return power

    def collapse(self) -> States:
        """Shoves every robot and lets it fall limp. Returns where they come to lie, and leaves the servos off."""
        self.sim.expand("actuator_gainprm")[..., 0] = 0
        self.sim.expand("actuator_biasprm")[..., 1] = 0
        self.qvel[:, 6:] = self._rng.normal(0, _FLAILING, (self.count, self.model.nu))
        self.push(np.arange(self.count), _FELLING_PUSH)
        self.sim.step(nstep=round(_FALL_TIME / G1.timestep))
        return States(self.qpos.copy(), self.qvel.copy())

    def sense(self) -> Sensors:
        """What the robots measure, with their errors. A welded wrist reads as its target."""
        ranges = self._ranges
        position = self.targets.copy()
        position[:, self.free] = self.qpos[:, 7:]
        velocity = np.zeros(position.shape)
        velocity[:, self.free] = self.qvel[:, 6:]
        error = Rotation.from_rotvec(self._imu_bias + self._noise(ranges.attitude_noise, self.count, 3))
        return Sensors(
            joint_pos=as_tensor(position + self._encoder_bias + self._noise(ranges.encoder_noise, *position.shape)),
            joint_vel=as_tensor(velocity + self._noise(ranges.speed_noise, *velocity.shape)),
            base_quat=as_tensor((self.attitude() * error).as_quat()[:, [3, 0, 1, 2]]),
            base_ang_vel=as_tensor(self.qvel[:, 3:6] + self._noise(ranges.gyro_noise, self.count, 3)),
        )

    def attitude(self) -> Rotation:
        """Each pelvis's true orientation in a level frame."""
        return Rotation.from_rotvec(self._slope) * Rotation.from_quat(self.qpos[:, [4, 5, 6, 3]])

    def attitude_without_heading(self) -> Rotation:
        """The same, turned so that the robot faces +x. Its left axis gives the heading, so it may be lying down."""
        return Rotation.from_rotvec(-self._heading()[:, None] * (0, 0, 1)) * self.attitude()

    def twist(self) -> Array:
        """(count, 4): each pelvis's velocity forward, leftward and up in m/s, and its rate of turning left in rad/s."""
        level = (self.qvel[:, 0] + 1j * self.qvel[:, 1]) * np.exp(-1j * self._heading())
        turning = self.states.to_world(self.qvel[:, 3:6])[:, 2]
        return np.column_stack([level.real, level.imag, self.qvel[:, 2], turning])

    def chance(self, interval: float) -> Array:
        """Which robots have, on this step, an event that comes every `interval` seconds on average."""
        return self._rng.random(self.count) < DT / interval

    def push(self, ids: Array, speed: Array | float) -> None:
        """Adds a level velocity of up to `speed` m/s, in a random direction, to these robots."""
        self.qvel[ids, :2] += self._in_disc(len(ids)) * np.reshape(speed, (-1, 1))

    def _heading(self) -> Array:
        left = self.states.to_world((0, 1, 0))
        return np.arctan2(-left[:, 0], left[:, 1])

    def _noise(self, width: float, *shape: int) -> Array:
        return self._spread * self._rng.uniform(-width, width, shape)

    def _in_disc(self, count: int) -> Array:
        angle = self._rng.uniform(0, 2 * np.pi, count)
        return np.sqrt(self._rng.random((count, 1))) * np.column_stack([np.cos(angle), np.sin(angle)])

    def _sometimes(self, count: int) -> Array:
        """(count, 1): the spread for `rough_share` of the robots, and 0 for the others."""
        return self._spread * (self._rng.random((count, 1)) < self._ranges.rough_share)

    def _compile(self) -> mujoco.MjModel:
        scene = build_scene(G1, MJCF)
        for name in np.array(G1.joint_names)[~self.free]:
            scene.delete(scene.actuator(name))
            scene.delete(scene.joint(name))
        scene.compiler.discardvisual = True
        scene.geom("floor").priority = 1
        scene.option.tolerance = 1e-4
        scene.option.ls_tolerance = 0.1
        model = scene.compile()
        model.jnt_actfrclimited[:] = False  # each robot's motors set its limits
        margin = self._spread * (self._ranges.radius + self._ranges.hand_length)
        model.geom_rbound[model.geom_rbound > 0] += margin
        model.geom_aabb[:, 3:] += margin
        model.bvh_aabb[:, 3:] += margin
        return model

    def _randomise_bodies(self) -> None:
        ranges = self._ranges
        model = self.model
        torso = model.body("torso_link").id
        hands = [model.body(name).id for name in _HANDS]
        mass = self.sim.expand("body_mass")
        mass *= 1 + self._noise(ranges.link_mass, *mass.shape)
        mass[:, torso] += self._spread * self._rng.uniform(*ranges.torso_mass, self.count)
        mass[:, hands] += self._sometimes(self.count) * self._rng.uniform(0, ranges.payload, (self.count, 2))
        self.sim.expand("body_ipos")[:, torso] += self._noise(ranges.torso_centre, self.count, 3)

        # A shape and its twin on the other side change alike. The feet keep theirs.
        shapes = np.flatnonzero((model.geom_bodyid > 0) & ~np.isin(model.geom_bodyid, self.feet))
        parts = [model.body(body).name.replace("right", "left") for body in model.geom_bodyid[shapes]]
        part_of_shape = np.unique(parts, return_inverse=True)[1]
        growth = self._noise(ranges.radius, self.count, len(parts))[:, part_of_shape]
        self.sim.expand("geom_size")[:, shapes, 0] += growth
        fingers = np.flatnonzero(np.isin(model.geom_bodyid, hands))
        self.sim.expand("geom_pos")[:, fingers, 0] += self._noise(ranges.hand_length, self.count, 1)

    def _randomise_motors(self) -> None:
        names = np.array(G1.joint_names)[self.free]
        motors = [[motor(hardware_type, name) for name in names] for hardware_type in HARDWARE_TYPES]
        chosen = self._rng.integers(len(motors), size=self.count)
        effort = np.array([[each.effort_limit for each in row] for row in motors])[chosen]
        armature = np.array([[each.armature for each in row] for row in motors])[chosen]
        self.sim.expand("actuator_forcerange")[:] = effort[..., None] * (-1, 1)
        self.sim.expand("dof_armature")[:, 6:] = armature * (1 + self._noise(self._ranges.armature, self.count, 1))
        self.sim.set_const()

    def _randomise_episodes(self, ids: Array) -> None:
        ranges = self._ranges
        count = len(ids)
        kp = self.model.actuator_gainprm[:, 0] * (1 + self._noise(ranges.stiffness, count, self.model.nu))
        kd = -self.model.actuator_biasprm[:, 2] * (1 + self._noise(ranges.damping, count, self.model.nu))
        self.sim.expand("actuator_gainprm")[ids, :, 0] = kp
        self.sim.expand("actuator_biasprm")[ids, :, 1] = -kp
        self.sim.expand("actuator_biasprm")[ids, :, 2] = -kd
        floor = self.model.geom("floor").id
        self.sim.expand("geom_friction")[ids, floor, 0] = 0.9 + self._noise(ranges.friction, count)
        self.sim.expand("geom_solref")[ids, floor, 0] = 0.018 + self._noise(ranges.floor_softness, count)
        delay = ranges.mean_delay + self._noise(ranges.delay + 0.49 * G1.timestep, count)
        self._delay[ids] = np.rint(delay / G1.timestep).clip(0, SUBSTEPS)
        self._encoder_bias[ids] = self._noise(ranges.encoder_bias, count, len(self.free))

        sloped = self._sometimes(count)
        biased = self._sometimes(count)
        self.rough[ids] = (sloped + biased)[:, 0] > 0
        self._slope[ids, :2] = sloped * ranges.slope * self._in_disc(count)
        self.gravity[ids] = Rotation.from_rotvec(-self._slope[ids]).apply((0, 0, -_GRAVITY))
        bias = np.maximum(biased * ranges.imu_bias, self._spread * ranges.small_imu_bias)
        self._imu_bias[ids, :2] = bias * self._in_disc(count)
