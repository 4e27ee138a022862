"""marker_node: the robot, its goals and its task as markers, for RViz and Foxglove."""

import time
from collections.abc import Iterator

from builtin_interfaces.msg import Duration
from numpy.typing import ArrayLike
from visualization_msgs.msg import Marker, MarkerArray

from bfm_ros.arrays import Array
from bfm_ros.robot.place import place_of
from bfm_ros.robot.state import States
from bfm_ros.ros.markers import at, marker, markers_of
from bfm_ros.ros.monitor import MonitorNode
from bfm_ros.ros.parameters import Parameters
from bfm_ros.viewer.figure import Figure, pose_of_place
from bfm_ros.viewer.status import Status
from bfm_ros.viewer.targets import Targets, read_targets

_RATE = 10.0  # Hz
_LIFETIME = Duration(nanosec=500_000_000)  # a marker lapses unless it is sent again, so a goal that has ended goes away
_GOAL_COLOUR = (0.2, 0.8, 0.4, 0.45)
_LABEL_COLOUR = (1.0, 1.0, 1.0, 1.0)
_LABEL_OFFSET = (0.0, 0.0, 0.9)  # m from the base
_LABEL_SIZE = (0.0, 0.0, 0.08)  # m; only the height counts
_ARROW_OFFSET = (0.0, 0.0, 0.03)  # m from the place
_ARROW_SIZE = (0.5, 0.06, 0.06)  # m
_HAND_GOAL_SIZE = (0.08, 0.08, 0.08)  # m


class MarkerNode(MonitorNode[Parameters]):
    """Publishes bfm/markers while someone subscribes."""

    def __init__(self) -> None:
        super().__init__("marker_node", Parameters)
        self._figure = Figure(self.bundle)
        self._summary: Status | None = None
        self._markers = self.create_publisher(MarkerArray, "bfm/markers", 1)
        self.listen("bfm/task_summary", self._on_summary, 1)
        self.create_timer(1 / _RATE, self._publish, clock=self.steady)

    def _on_summary(self, summary: Status) -> None:
        self._summary = summary

    def _publish(self) -> None:
        if not (self._markers.get_subscription_count() and (measured := self.measured_pose())):
            return
        state = measured.state
        overhead = at(state.base_pos[0] + _LABEL_OFFSET)
        label = marker("task", Marker.TEXT_VIEW_FACING, overhead, _LABEL_SIZE, _LABEL_COLOUR)
        markers = [*self._body("robot", self._figure.link_poses(state)), label]
        if self._summary and self._summary.is_fresh(time.monotonic()):
            label.text = self._summary["prompt"][:100] or "stand"
            markers += self._goals(read_targets(self._summary, self.bundle.robot, state), state)
        else:
            label.text = "task_node does not answer"
        for index, item in enumerate(markers):
            item.id = index
            item.lifetime = _LIFETIME
        self._markers.publish(MarkerArray(markers=markers))

    def _goals(self, targets: Targets, state: States) -> Iterator[Marker]:
        if targets.place:
            pose = pose_of_place(targets.place) @ at(_ARROW_OFFSET)
            yield marker("goal", Marker.ARROW, pose, _ARROW_SIZE, _GOAL_COLOUR)
        if targets.state:
            yield from self._body("goal", self._figure.link_poses(targets.state), _GOAL_COLOUR)
        elif targets.pose is not None:
            ghost = self._figure.ghost_poses(targets.pose, place_of(self.bundle.robot, state))
            yield from self._body("goal", ghost, _GOAL_COLOUR)
        for point in targets.hands.values():
            yield marker("goal", Marker.SPHERE, at(point), _HAND_GOAL_SIZE, _GOAL_COLOUR)

    def _body(self, name: str, links: Array, colour: ArrayLike | None = None) -> Iterator[Marker]:
        for shape in self._figure.shapes:
            yield from markers_of(name, shape, links[shape.link], colour)
