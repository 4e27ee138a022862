"""Where the simulated robots' soles are, from the spheres that stand in for the feet's shapes."""

import numpy as np
import torch
from torch import Tensor, nn

from bfm_ros.robot.points import Frames
from bfm_ros.train.quantities import rotate
from bfm_ros.train.robot import Robot
from bfm_ros.train.tensors import constant


class Soles(nn.Module):
    """Measures them against the floor and against each other."""

    def __init__(self, robot: Robot) -> None:
        super().__init__()
        soles = robot.kinematics.soles
        links = len(robot.kinematics.link_names)
        unturned = Frames(np.zeros((1, links, 3)), np.tile(np.eye(3), (1, links, 1, 1)))
        self._links = constant(soles.links, torch.long)
        self._centres = constant(soles.directions(unturned)[0])
        self._radii = constant(soles.radii)
        self._of_other_foot = constant(soles.links != np.array(robot.feet)[:, None], torch.bool)

        # A sole's spheres are at its corners, so the points halfway between any two of them fill it in.
        on_one_link = soles.links == soles.links[:, None]
        first, second = np.triu(on_one_link).nonzero()
        self._halfway = constant((np.eye(len(soles.links))[first] + np.eye(len(soles.links))[second]) / 2)
        self._same_foot = constant(soles.links[first] == soles.links[first, None], torch.bool)

    def forward(self, link_pos: Tensor, link_quat: Tensor) -> tuple[Tensor, Tensor]:
        """The height of each foot's lowest point (robots, feet), and the gap (robots,) between the two nearest soles,
        seen from above. Both are in m.
        """
        centres = link_pos[:, self._links] + rotate(link_quat[:, self._links], self._centres)
        heights = (centres[..., 2] - self._radii)[:, None].masked_fill(self._of_other_foot, torch.inf)
        points = self._halfway @ (centres - centres[:, :1])[..., :2]
        gaps = torch.cdist(points, points).masked_fill(self._same_foot, torch.inf)
        return heights.amin(2), gaps.amin((1, 2))
