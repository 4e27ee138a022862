"""How deeply the limbs of a pose run into the rest of the robot."""

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.state import States

# Joints between two links, up to which their shapes may overlap: along an arm, and anywhere else.
_NEIGHBOURS_IN_ARM = 4
_NEIGHBOURS = 2
_FAR = 1.0  # m


class Clearance:
    """The least distance that is allowed between the robot's collision spheres.

    Args:
        kinematics: the robot's.
        gap: m to keep between an arm and any other part, unless the default pose has less.
        leg_gap: the same between an arm and a leg, which a policy places as balance needs. By default it is `gap`.
        whole_body: whether a leg must also keep off the other legs and the trunk above the waist.
    """

    def __init__(
        self, kinematics: Kinematics, gap: float, leg_gap: float | None = None, whole_body: bool = False
    ) -> None:
        spheres = kinematics.spheres
        chains = [set(kinematics.chain(link)) for link in spheres.links]
        leg_links = set(kinematics.model.jnt_bodyid[1:][kinematics.legs] - 1)
        in_arm = np.isin(spheres.links, kinematics.arm_links)
        in_leg = np.array([bool(chain & leg_links) for chain in chains], bool)
        self._rows = np.flatnonzero(in_arm | (in_leg & whole_body))

        allowed = np.zeros((len(self._rows), len(chains)))
        for row, one in enumerate(self._rows):
            joints_between = np.array([len(chains[one] ^ chain) for chain in chains])
            if in_arm[one]:
                apart = joints_between > np.where(in_arm, _NEIGHBOURS_IN_ARM, _NEIGHBOURS)
                gaps = np.where(in_leg, gap if leg_gap is None else leg_gap, gap)
            else:
                branches_off = [not (chain <= chains[one] or chain >= chains[one]) for chain in chains]
                apart = (joints_between > _NEIGHBOURS) & ~in_arm & branches_off
                gaps = np.full(len(chains), gap / 2)
            allowed[row] = apart * (spheres.radii[one] + spheres.radii + gaps)
        default = kinematics.standing(kinematics.robot.column("default"))
        self._allowed = np.minimum(allowed, self._distances(spheres.positions(kinematics.frames(default)))[0])

    def depths(self, centres: Array) -> Array:
        """(states, pairs), in m, for the pairs that are too close in the first of `centres` (states, spheres, 3)."""
        rows, others = np.nonzero(self._distances(centres[:1])[0] < self._allowed)
        return self._allowed[rows, others] - np.linalg.norm(centres[:, self._rows[rows]] - centres[:, others], axis=2)

    def deepest(self, centres: Array) -> Array:
        """(states,): by how many m the closest pair of each of `centres` is too close; 0 if none is."""
        return (self._allowed - self._distances(centres)).max((1, 2), initial=0)

    def _distances(self, centres: Array) -> Array:
        squares = np.square(centres).sum(2)
        products = centres[:, self._rows] @ centres.transpose(0, 2, 1)
        return np.sqrt((squares[:, self._rows, None] + squares[:, None] - 2 * products).clip(min=0))


def gap_between(kinematics: Kinematics, states: States, one: str, other: str) -> Array:
    """(states,): the m between two links' collision spheres, up to `_FAR`. It is negative where they overlap."""
    spheres = kinematics.spheres
    centres = spheres.positions(kinematics.frames(states))
    ours, theirs = (np.equal(spheres.links, kinematics.link_names.index(name)) for name in (one, other))
    distances = np.linalg.norm(centres[:, ours, None] - centres[:, None, theirs], axis=3)
    return (distances - spheres.radii[ours, None] - spheres.radii[theirs]).min((1, 2), initial=_FAR)
