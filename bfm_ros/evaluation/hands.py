"""How well the robot puts a palm on a goal, and keeps held hands still while it walks."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import PromptError
from bfm_ros.prompts.kinds import LeftHandPrompt, Prompt, RightHandPrompt, VelocityPrompt
from bfm_ros.prompts.kinds.hand import palm_pose
from bfm_ros.prompts.reference import PERIOD
from bfm_ros.prompts.scene import Frame, Transform
from bfm_ros.robot.clearance import Clearance
from bfm_ros.robot.place import place_of
from bfm_ros.robot.state import States
from bfm_ros.sim.engine import TaskEngine
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.tasking.session import Session

SIDES = {"left": LeftHandPrompt, "right": RightHandPrompt}
REACH_TIME = 6.0  # s from a goal until the palm is measured
RECOVERY_TIME = 9.0  # s from a push, likewise
POINT = np.array([0.3, 0.2, 0.95])  # m in odom: where the left palm is pushed, and the centre of its circle
CIRCLE_RADIUS = 0.1  # m
CIRCLE_PERIOD = 4.0  # s
PUSH_SPEED = 0.5  # m/s
PUSHES = 8  # evenly around
WALK = VelocityPrompt((0.5, 0.0, 0.0), 10.0)

_ARM_RANGE = (0.2, 0.8)  # of each joint's range
_AHEAD = 0.1  # m that a goal is ahead of the pelvis, at least
_AT_REST = 0.5  # rad/s, for every joint of the legs
_GAP = 0.02  # m by which that arm is clear
_TRIES = 1000  # for each goal


def score_hands(engine: TaskEngine, count: int, seed: int, **options: Any) -> dict[str, Any]:
    """The errors at `count` random poses in odom, on a streamed circle, and after pushes. A fall is an infinite one."""
    if not {"left_palm", "right_palm"} <= engine.bundle.parts.palms.keys():
        raise PromptError("this model names no links as left_hand and right_hand")
    goals = islice(reachable_goals(engine, np.random.default_rng(seed)), count)
    errors = np.array([_reach(engine, _session(engine, index, options), *goal) for index, goal in enumerate(goals)])
    circle = _circle(engine, _session(engine, seed, options))
    pushed = [_push(engine, _session(engine, seed, options), math.tau * index / PUSHES) for index in range(PUSHES)]
    return {
        "goals": len(errors),
        "falls": int(np.isinf(errors[:, 0]).sum()),
        "median_error_m": float(np.median(errors[:, 0])),
        "median_error_rad": float(np.median(errors[:, 1])),
        "within_5_cm": int((errors[:, 0] <= 0.05).sum()),
        "circle_mean_error_m": float(circle.mean()),
        "circle_worst_error_m": float(circle.max()),
        "pushed_median_error_m": float(np.median(pushed)),
        "pushed_worst_error_m": max(pushed),
    }


def score_hold(engine: TaskEngine, hold: str, seed: int, **options: Any) -> dict[str, Any]:
    """How far the palms stray during `WALK` under a hold, relative to the pelvis and in base_footprint.

    Each figure is the worst of both palms and all ticks. It counts from where they were while the robot stood, or for
    `from_pose`, from the held pose itself, so that it includes the arms' sag.
    """
    kinematics = engine.bundle.kinematics
    session = _session(engine, seed, options)
    ticket = session.send(f"hold: {hold}")
    if not (ticket and (held := session.director.plan.held)):
        raise PromptError(f"the hold was not taken: {ticket and ticket.message}")
    session.run(REACH_TIME)
    standing = session.loop.states
    session.send(WALK)
    session.run(WALK.seconds or 0.0)
    run = session.rollout()
    walking = run.states[run.time > REACH_TIME]

    def palms(state: States, on_base: bool) -> Array:
        return np.array([palm_pose(kinematics, state, side, on_base).position for side in SIDES])

    def worst(start: States, on_base: bool) -> float:
        path = np.array([palms(walking[row : row + 1], on_base) for row in range(len(walking))])
        return float(np.linalg.norm(path - palms(start, on_base), axis=2).max())

    return {
        "fallen": bool(run.fallen[-1]),
        "speed_m_s": float(run.quantities["base.vx"][run.time > REACH_TIME + 2].mean()),
        "stray_on_base_m": worst(standing, on_base=True),
        "stray_on_footprint_m": worst(standing, on_base=False),
        "from_pose_on_base_m": worst(kinematics.standing(held.pose), on_base=True),
    }


def reachable_goals(engine: TaskEngine, rng: np.random.Generator) -> Iterator[tuple[str, Transform]]:
    """A side and a palm's pose in base_footprint, by turns for each hand.

    Each is from a buffer state that rests on both feet, with random angles for that arm, which is clear of the body
    and the floor. Every height of the pelvis is equally likely, so many need a squat.
    """
    bundle = engine.bundle
    kinematics = bundle.kinematics
    clearance = Clearance(kinematics, _GAP)
    lower = bundle.robot.column("lower")
    upper = bundle.robot.column("upper")
    resting = np.abs(bundle.buffer.joint_vel[:, kinematics.legs]).max(1) < _AT_REST
    on_both_feet = engine.quantities["left_foot.contact"] * engine.quantities["right_foot.contact"] > 0
    stances = np.flatnonzero(resting & on_both_feet & ~bundle.floor)
    heights = bundle.buffer.base_pos[stances, 2]
    arms = [joint for joint in kinematics.upper_body if joint not in kinematics.waist]
    while True:
        for side in SIDES:
            links = kinematics.chain(kinematics.link_names.index(bundle.parts.palms[f"{side}_palm"].link))
            arm = [joint for joint in arms if kinematics.model.jnt_bodyid[joint + 1] - 1 in links]
            for height in rng.uniform(heights.min(), heights.max(), _TRIES):
                state = bundle.buffer[stances[[np.abs(heights - height).argmin()]]]
                state.joint_pos[0, arms] = bundle.robot.column("default")[arms]
                state.joint_pos[0, arm] = (lower + (upper - lower) * rng.uniform(*_ARM_RANGE, len(lower)))[arm]
                pose = palm_pose(kinematics, state, side)
                touches = clearance.depths(kinematics.spheres.positions(kinematics.frames(state))).size
                if not touches and pose.position[0] > _AHEAD and pose.position[2] > _AHEAD:
                    yield side, pose
                    break
            else:
                raise PromptError(f"found no pose in which the {side} palm is ahead of the robot and clear of it")


def _session(engine: TaskEngine, seed: int, options: dict[str, Any]) -> Session:
    return Session(engine, ClosedLoop(engine.bundle, [seed], **options))


def _prompt(side: str, position: Array, quaternion: Array | tuple[()] = ()) -> Prompt:
    return SIDES[side](tuple(position), tuple(quaternion), Frame.ODOM.value)


def _palm(engine: TaskEngine, session: Session, side: str) -> Transform:
    """In odom."""
    state = session.loop.states
    footprint = Transform.of_place(place_of(engine.bundle.robot, state))
    return footprint.then(palm_pose(engine.bundle.kinematics, state, side))


def _distance(engine: TaskEngine, session: Session, side: str, point: Array) -> float:
    return math.inf if session.loop.fallen[0] else math.dist(_palm(engine, session, side).position, point)


def _reach(engine: TaskEngine, session: Session, side: str, goal: Transform) -> tuple[float, float]:
    session.send(_prompt(side, goal.position, goal.rotation.as_quat()))
    session.run(REACH_TIME)
    angle = (goal.rotation * _palm(engine, session, side).rotation.inv()).magnitude()
    return _distance(engine, session, side, goal.position), math.inf if session.loop.fallen[0] else float(angle)


def _circle(engine: TaskEngine, session: Session) -> Array:
    """The distance from each goal of the second lap, when the next is due."""
    errors: list[float] = []
    for angle in np.arange(0, 2 * CIRCLE_PERIOD, PERIOD) * math.tau / CIRCLE_PERIOD:
        point = POINT + CIRCLE_RADIUS * np.array([0, math.sin(angle), math.cos(angle)])
        session.send(_prompt("left", point))
        session.run(2 * PERIOD, until=lambda: session.time >= (len(errors) + 1) * PERIOD)
        errors.append(_distance(engine, session, "left", point))
    return np.array(errors[len(errors) // 2 :])


def _push(engine: TaskEngine, session: Session, bearing: float) -> float:
    session.send(_prompt("left", POINT))
    session.run(REACH_TIME / 2)
    session.loop.plant.push(PUSH_SPEED * np.array([math.cos(bearing), math.sin(bearing), 0]))
    session.run(RECOVERY_TIME)
    return _distance(engine, session, "left", POINT)
