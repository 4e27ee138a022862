"""What the running tasks aim at, whoever sent them, for the page and the markers to draw."""

from dataclasses import dataclass, field

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.prompts.goal import full_poses
from bfm_ros.prompts.kinds import KINDS, parse_prompt
from bfm_ros.prompts.kinds.hand import HandPrompt
from bfm_ros.prompts.kinds.pose import GoalPrompt
from bfm_ros.prompts.scene import Frame
from bfm_ros.robot.place import Place, place_of
from bfm_ros.robot.spec import RobotSpec
from bfm_ros.robot.state import States
from bfm_ros.viewer.figure import pose_of_place
from bfm_ros.viewer.status import Status

SIDES = tuple(kind.side for kind in KINDS if issubclass(kind, HandPrompt))  # of which a robot may have any


@dataclass(frozen=True)
class Targets:
    """In the frame of the robot's state."""

    place: Place | None = None
    pose: Array | None = None  # (joints,) in rad
    state: States | None = None  # of a motion of the whole body
    hands: dict[str, Array] = field(default_factory=dict)  # by side, (3,) in m


def read_targets(summary: Status, robot: RobotSpec, state: States) -> Targets:
    """The targets in a bfm/task_summary, while the robot is in `state`."""
    qpos = np.array(summary["ghost"].split(), float)
    return Targets(
        state=States(qpos[None], np.zeros_like(state.qvel)) if qpos.size == state.qpos.size else None,
        place=Place(*map(float, summary["place"].split())) if summary["place"] else None,
        pose=_read_pose(summary["goal"], robot) if summary["goal"] else None,
        hands={side: _read_point(text, robot, state) for side in SIDES if (text := summary[f"{side}_hand"])},
    )


def read_rest_pose(summary: Status | None, robot: RobotSpec) -> dict[str, float]:
    """The angles (rad) that joints take if a goal leaves them out: those of the hold, or else the defaults."""
    held = [float(angle) for angle in summary["held_pose"].split()] if summary else []
    angles = held if len(held) == len(robot.joints) else robot.column("default").tolist()
    return dict(zip(robot.joint_names, angles, strict=True))


def _read_pose(text: str, robot: RobotSpec) -> Array:
    goal = parse_prompt(text)
    assert isinstance(goal, GoalPrompt)
    return full_poses("goal", goal.names, [goal.angles], robot)[0]


def _read_point(text: str, robot: RobotSpec, state: States) -> Array:
    *numbers, frame = text.split()
    point = np.array(numbers, float)
    if frame == Frame.ODOM:
        return point
    if frame == Frame.BASE:
        return state.base_pos[0] + state.to_world(point)[0]
    return (pose_of_place(place_of(robot, state)) @ [*point, 1])[:3]
