"""Assembles the robot's state from a driver's messages, and says when it cannot be trusted."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.robot.spec import RobotSpec
from bfm_ros.robot.state import States


class JointMatcher:
    """Finds the robot's joints in a message that may hold them in any order, or hold others."""

    def __init__(self, joints: Sequence[str]) -> None:
        self._index = {name: index for index, name in enumerate(joints)}
        self._match = lru_cache(maxsize=8)(self._search)

    def __call__(self, names: Sequence[str]) -> tuple[Array, Array]:
        """The indices of the shared joints in the robot, and in the message."""
        return self._match(tuple(names))

    def _search(self, names: tuple[str, ...]) -> tuple[Array, Array]:
        pairs = [(self._index[name], at) for at, name in enumerate(names) if name in self._index]
        ours, theirs = np.array(pairs, int).reshape(-1, 2).T
        return ours, theirs


class Readings:
    """The latest state. Age counts from a message's arrival, so the driver's clock and stamps do not matter."""

    def __init__(self, robot: RobotSpec, timeout: float, imu_frame: str, needs_odometry: bool) -> None:
        self._robot, self._timeout, self._imu_frame = robot, timeout, imu_frame
        self._match, count = JointMatcher(robot.joint_names), len(robot.joints)
        self._max_speed = robot.column("max_speed")
        self._state = States(np.zeros((1, 7 + count)), np.zeros((1, 6 + count)))
        self._joints_heard = np.full(count, -np.inf)
        self._heard = dict.fromkeys(["imu/data", "odom"] if needs_odometry else ["imu/data"], -np.inf)
        self._defects: dict[str, str] = {}  # of each topic's latest message
        self._glitch = ""  # a defect that no check has yet reported, though a good message may have followed it

    @property
    def state(self) -> States:
        """A batch of one. It means nothing while there is a `problem`."""
        return self._state

    def on_joints(self, names: Sequence[str], position: Sequence[float], velocity: Sequence[float], now: float) -> None:
        ours, theirs = self._match(names)
        if not len(ours):
            return
        for kind, values in (("positions", position), ("velocities", velocity)):
            if len(values) != len(names):
                return self._note("joint_states", f"has {len(values)} {kind} for its {len(names)} joints")
        angles, speeds = np.asarray(position)[theirs], np.asarray(velocity)[theirs]
        if (bad := ours[~(np.isfinite(angles) & np.isfinite(speeds))]).size:
            return self._note("joint_states", f"has a position or velocity that is not finite for {self._names(bad)}")
        self._state.joint_pos[0, ours], self._state.joint_vel[0, ours], self._joints_heard[ours] = angles, speeds, now
        return self._note("joint_states", "")

    def on_imu(self, quat: Sequence[float] | None, gyro: Sequence[float], frame: str, now: float) -> None:
        """`quat` is (w, x, y, z), or None if the message marks it absent. A namespace in the frame is ignored."""
        if frame and frame.rpartition("/")[2] != self._imu_frame.rpartition("/")[2]:
            return self._note("imu/data", f"is in the frame '{frame}', not the base's '{self._imu_frame}'")
        if quat is None:
            return self._note("imu/data", "marks its orientation as absent")
        if not np.isfinite([*quat, *gyro]).all():
            return self._note("imu/data", "has an orientation or angular velocity that is not finite")
        if abs((length := float(np.linalg.norm(quat))) - 1) > 0.1:
            return self._note("imu/data", f"has a quaternion of length {length:.2g}, not 1")
        self._state.base_quat[0], self._state.base_ang_vel[0], self._heard["imu/data"] = (
            np.divide(quat, length),
            gyro,
            now,
        )
        return self._note("imu/data", "")

    def on_odometry(self, position: Sequence[float], velocity: Sequence[float], now: float) -> None:
        """`velocity` is in the base's frame, as nav_msgs/Odometry has it."""
        if not np.isfinite([*position, *velocity]).all():
            return self._note("odom", "has a position or velocity that is not finite")
        self._state.base_pos[0], self._state.base_lin_vel[:] = position, self._state.to_world(tuple(velocity))
        self._heard["odom"] = now
        return self._note("odom", "")

    def age(self, now: float) -> float:
        """Seconds since the oldest part of the state arrived."""
        return now - min(self._joints_heard.min(), *self._heard.values())

    def rebase(self, now: float) -> None:
        """After the clock has jumped, counts all that has arrived as fresh."""
        self._joints_heard[np.isfinite(self._joints_heard)] = now
        self._heard = {topic: now if np.isfinite(heard) else heard for topic, heard in self._heard.items()}

    def take_glitch(self) -> str:
        """The first defect since the last call."""
        glitch, self._glitch = self._glitch, ""
        return glitch

    def problem(self, now: float) -> str:
        """Why the robot cannot be controlled from this state, or an empty string."""
        if defect := next(filter(None, self._defects.values()), ""):
            return defect
        if (unheard := np.flatnonzero(np.isinf(self._joints_heard))).size not in (0, len(self._joints_heard)):
            return f"joint_states lacks {self._names(unheard)}"
        if (stale := np.flatnonzero(now - self._joints_heard > self._timeout)).size not in (0, len(self._joints_heard)):
            return f"joint_states has stopped giving {self._names(stale)}"
        for topic, heard in {"joint_states": self._joints_heard.min(), **self._heard}.items():
            if now - heard > self._timeout:
                return f"nothing has arrived on {topic}" + (f" for {now - heard:.3f} s" if np.isfinite(heard) else "")
        if (fast := np.flatnonzero(np.abs(self._state.joint_vel[0]) > self._max_speed)).size:
            return f"past the speed limit: {self._names(fast)}"
        limit, tilt = self._robot.guards.max_tilt, self._state.tilt(self._robot.up_axis)[0]
        return f"the tilt is {tilt:.2f} rad, past the limit of {limit}" if limit and tilt > limit else ""

    def _note(self, topic: str, defect: str) -> None:
        self._defects[topic] = defect and f"{topic} {defect}"
        self._glitch = self._glitch or self._defects[topic]

    def _names(self, indices: Array) -> str:
        return ", ".join(self._robot.joint_names[index] for index in indices)
