"""Finding a goal's frame with TF, where `tf2_ros` is installed."""

from importlib import import_module

import numpy as np
from rclpy.node import Node
from rclpy.time import Time
from scipy.spatial.transform import Rotation

from bfm_ros.errors import PromptError
from bfm_ros.prompts.scene import Frame, Scene, Transform

MAX_AGE = 2.0  # s. TF keeps a frame for ever after its publisher has stopped


class TfFrames:
    """Listens to TF on the node's own executor. `root` is the robot's own name for `base_link`, as its URDF has it."""

    def __init__(self, node: Node, root: str) -> None:
        self._root = root
        self._tf2 = import_module("tf2_ros")
        self._clock = node.get_clock()
        self._buffer = self._tf2.Buffer()
        self._listener = self._tf2.TransformListener(self._buffer, node)

    def find(self, scene: Scene, name: str) -> tuple[Frame, Transform] | None:
        """The frame `name` in odom, or on the base if there is no odometry or TF does not join it to that."""
        anchors = [(known, frame) for known, frame in scene.aliases.items() if frame is Frame.ODOM]
        for anchor_name, anchor in [*anchors, (Frame.BASE.value, Frame.BASE), (self._root, Frame.BASE)]:
            try:
                found = self._buffer.lookup_transform(anchor_name, name, Time())  # the latest
            except self._tf2.TransformException:
                continue
            self._check_age(name, Time.from_msg(found.header.stamp).nanoseconds)
            at = found.transform.translation
            q = found.transform.rotation
            return anchor, Transform(np.array([at.x, at.y, at.z]), Rotation.from_quat([q.x, q.y, q.z, q.w]))
        return None

    def _check_age(self, name: str, stamp: int) -> None:
        """`stamp` is in ns, and 0 for a static frame."""
        age = (self._clock.now().nanoseconds - stamp) / 1e9 if stamp else 0.0
        if age > MAX_AGE:
            raise PromptError(f"TF last placed the frame '{name:.80}' {age:.1f} s ago")
        if age < -MAX_AGE:
            self._buffer.clear()  # after a simulator's reset, TF would otherwise drop every new transform as old
            raise PromptError(f"TF places the frame '{name:.80}' {-age:.1f} s in the future; check the clocks")
