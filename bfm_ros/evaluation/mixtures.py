"""Safety under random mixtures of every kind of prompt, with streams and glitches, through the nodes' own logic."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from bfm_ros.arrays import Array
from bfm_ros.evaluation.generators import hard_goal, random_reward
from bfm_ros.evaluation.goals import random_balanced_goal, random_goal
from bfm_ros.evaluation.incidents import Tally, Witness
from bfm_ros.prompts import kinds
from bfm_ros.prompts.kinds import Prompt
from bfm_ros.prompts.kinds.driving import STREAM_TIMEOUT
from bfm_ros.prompts.kinds.motion import BASE
from bfm_ros.robot.odometry import placed
from bfm_ros.robot.place import Place
from bfm_ros.sim.engine import TaskEngine
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.tasking.session import Session

EPISODE = 60.0  # s
INTERVAL = (1.0, 4.0)  # s between prompts
MESSAGE_PERIOD = 0.1  # s between a stream's messages
GLITCH_CHANCE = 0.01  # that a stream's message is far off, and stays so for a second
ODOMETRY_JUMP_CHANCE = 0.03  # with each prompt

_HAND_BOX = np.array([[-0.2, -0.4, 0.15], [0.75, 0.7, 1.6]])  # m, for a left hand; it includes the body
_HAND_SPEED = 0.25  # m/s of a streamed goal
_POSE_SPREAD = 0.3  # m and rad


def run_mixtures(
    engine: TaskEngine, hours: float, seed: int, progress: Callable[[float], None], **options: Any
) -> dict[str, Any]:
    """Sends one robot a random prompt every 1 to 4 s, and counts what should not happen. A fall ends an episode.

    Args:
        engine: with or without `allow_floor`. The prompts are the same either way.
        hours: of simulated time.
        seed: of the prompts and the robots.
        progress: gets the hours done.
        options: `ClosedLoop`'s.
    """
    tally = Tally()
    for number in itertools.count():
        if (left := 3600 * hours - tally.seconds) < INTERVAL[0]:
            break
        episode = _Episode(engine, np.random.default_rng([seed, number]), options)
        episode.run(min(EPISODE, left))
        tally.add(f"episode {number}", episode.witness)
        progress(tally.seconds / 3600)
    return tally.figures()


class _Episode:
    def __init__(self, engine: TaskEngine, rng: np.random.Generator, options: dict[str, Any]) -> None:
        self.session = Session(engine, ClosedLoop(engine.bundle, [int(rng.integers(2**31))], **options))
        self.witness = Witness(engine, self.session)
        self._engine = engine
        self._rng = rng
        self._period = 1 / engine.bundle.manifest.control_rate  # s
        self._streams: dict[str, Iterator[Prompt]] = {}  # by their kind

    def run(self, seconds: float) -> None:
        session = self.session
        next_prompt = 0.0  # s
        for tick in range(round(seconds / self._period)):
            if session.time >= next_prompt:
                next_prompt += self._rng.uniform(*INTERVAL)
                self._prompt()
            if tick % round(MESSAGE_PERIOD / self._period) == 0:
                for message in filter(None, [next(stream, None) for stream in self._streams.values()]):
                    session.send(message)
            self.witness.step()
            if session.loop.fallen[0]:
                return

    def _prompt(self) -> None:
        rng = self._rng
        bundle = self._engine.bundle
        if rng.random() < ODOMETRY_JUMP_CHANCE:
            self.session.odometry = Place(*rng.uniform(-2, 2, 3)).then
        makers = [self._reward, self._named_task, self._goal, self._velocity, self._place, self._drive, self._stop]
        if bundle.manifest.gdsf:
            makers.append(self._utility)
        if bundle.parts.palms:
            makers += [self._hand, self._hand, self._reach, self._motion, self._hold]
        if bundle.manifest.abilities.follow_clips:
            makers += [self._clip, self._poses]
        if prompt := makers[rng.integers(len(makers))]():
            self.session.send(prompt)

    def _reward(self) -> Prompt | None:
        return kinds.RewardPrompt(random_reward(self._engine, self._rng))

    def _named_task(self) -> Prompt | None:
        return kinds.RewardPrompt(str(self._rng.choice(list(self._engine.bundle.manifest.tasks))))

    def _goal(self) -> Prompt | None:
        if self._rng.random() < 1 / 3:
            angles = hard_goal(self._engine, self._rng)
        else:
            angles = (random_goal, random_balanced_goal)[self._rng.integers(2)](self._engine.bundle, self._rng)
        return kinds.GoalPrompt(tuple(angles), tuple(angles.values()))

    def _utility(self) -> Prompt | None:
        outcome = self._rng.choice(self._engine.bundle.gdsf.outcomes)
        return kinds.UtilityPrompt(f"{self._rng.choice(['', '-'])}{outcome}")

    def _velocity(self) -> Prompt | None:
        return kinds.VelocityPrompt(tuple(self._any_velocity()), self._rng.uniform(1, 5))

    def _place(self) -> Prompt | None:
        return kinds.PlacePrompt(Place(*self._rng.uniform(-2, 2, 3)))

    def _hand(self) -> Prompt | None:
        kind, position = self._any_hand()
        quaternion = Rotation.random(random_state=self._rng).as_quat() if self._rng.random() < 0.3 else ()
        return kind(tuple(position), tuple(quaternion))

    def _motion(self) -> Prompt | None:
        rng = self._rng
        bundle = self._engine.bundle
        rows = rng.choice(bundle.kinematics.upper_body, rng.integers(1, 7), replace=False)
        times = rng.uniform(0.3, 1.5, rng.integers(1, 4)).cumsum()
        lower, upper = (bundle.robot.column(end)[rows] for end in ("lower", "upper"))
        angles = rng.uniform(lower, upper, (len(times), len(rows)))
        names = [bundle.robot.joint_names[row] for row in rows]
        return kinds.MotionPrompt(names, times.tolist(), angles.tolist(), then_hold=rng.random() < 0.2)

    def _clip(self) -> Prompt | None:
        times = self._rng.uniform(0.6, 1.5, self._rng.integers(2, 6)).cumsum()
        return self._whole_body(times.tolist(), [self._any_pose().tolist() for _ in times])

    def _poses(self) -> Prompt | None:
        path = self._stream(self._any_pose(), self._any_pose(), self._any_pose)
        self._streams["motion"] = (self._whole_body([0], [pose]) for pose in path)
        return None

    def _whole_body(self, times: Sequence[float], poses: Sequence[Sequence[float]]) -> Prompt:
        return kinds.MotionPrompt([*BASE, *self._engine.bundle.robot.joint_names], times, poses)

    def _hold(self) -> Prompt | None:
        if self._rng.random() < 0.5:
            return kinds.HoldPrompt()
        bundle = self._engine.bundle
        upper_body = {bundle.robot.joint_names[joint] for joint in bundle.kinematics.upper_body}
        angles = {name: angle for name, angle in random_goal(bundle, self._rng).items() if name in upper_body}
        return kinds.HoldPrompt(kinds.GoalPrompt(tuple(angles), tuple(angles.values())))

    def _stop(self) -> Prompt | None:
        self.session.stop()
        return None

    def _drive(self) -> Prompt | None:
        path = self._stream(self._any_velocity(), self._any_velocity(), self._any_velocity)
        self._streams["velocity"] = (kinds.VelocityPrompt(values, STREAM_TIMEOUT) for values in path)
        return None

    def _reach(self) -> Prompt | None:
        kind, start = self._any_hand()
        end = start + _HAND_SPEED * INTERVAL[1] * self._rng.uniform(-0.6, 0.6, 3)
        path = self._stream(start, end, lambda: start + self._rng.uniform(-1, 1, 3))
        self._streams[kind.keyword] = (kind(position) for position in path)
        return None

    def _stream(self, start: Array, end: Array, glitch: Callable[[], Array]) -> list[tuple[float, ...]]:
        values = np.linspace(start, end, round(self._rng.uniform(INTERVAL[1] / 2, 2 * INTERVAL[1]) / MESSAGE_PERIOD))
        for index in np.flatnonzero(self._rng.random(len(values)) < GLITCH_CHANCE):
            values[index : index + round(1 / MESSAGE_PERIOD)] = glitch()
        return [tuple(row) for row in values.tolist()]

    def _any_pose(self) -> Array:
        """A state of the buffer, which may be one that only momentum carries, near the origin."""
        bundle = self._engine.bundle
        state = bundle.buffer[self._rng.integers(len(bundle.buffer), size=1)]
        pose = placed(bundle.robot, state, Place(*self._rng.uniform(-_POSE_SPREAD, _POSE_SPREAD, 3))).qpos[0]
        pose[3:7] *= np.sign(pose[3])  # so that two can be blended
        return pose

    def _any_velocity(self) -> Array:
        return self._rng.uniform(self._engine.velocity_range[0], self._engine.velocity_range[1])

    def _any_hand(self) -> tuple[type[kinds.LeftHandPrompt | kinds.RightHandPrompt], Array]:
        position = self._engine.bundle.parts.scale * self._rng.uniform(_HAND_BOX[0], _HAND_BOX[1])
        if self._rng.random() < 0.5:
            return kinds.LeftHandPrompt, position
        return kinds.RightHandPrompt, position * (1, -1, 1)
