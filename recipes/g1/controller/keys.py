"""The resting poses on the way to the floor. They form a tree whose root is standing.

A seed is only where the search in `path_search.py` starts. It tunes each pose, in physics, until the robot comes to
rest with the wanted features. All poses are the same on the left and the right.
"""

from typing import NamedTuple

SEED_JOINTS = (
    "hip_pitch",
    "knee",
    "ankle_pitch",
    "waist_pitch",
    "shoulder_pitch",
    "elbow",
    "hip_roll",
    "hip_yaw",
    "shoulder_roll",
    "shoulder_yaw",
    "ankle_roll",
    "wrist_pitch",
)

# How far a feature may miss, for a cost of 1. All are in m, except the pitch, which is in rad.
TOLERANCES = {
    "pelvis": 0.03,  # its height
    "pitch": 0.12,  # of the pelvis, forward
    "over": 0.012,  # how far the centre of mass is ahead of the middle of the soles
    "behind_knees": 0.02,  # how far the centre of mass is behind the knees
    "reach": 0.06,  # how far the hands are ahead of the middle of the soles
    "hands": 0.015,  # their clearance
    "knees": 0.015,  # their clearance
    "head": 0.05,  # its height
    "soles": 0.006,  # the height of their highest corner
}


class Key(NamedTuple):
    """One resting pose."""

    parent: str
    seed: tuple[float, ...]  # rad, for the first of `SEED_JOINTS` on the left side; the others are at their defaults
    wanted: dict[str, float]  # features, named as in `TOLERANCES`
    wrist: float = 0.0  # rad: the seed of the wrists' pitch
    comes_back: bool = True  # the move must also work backward without feedback; some of the back path cannot
    free_arms: bool = False  # the arms carry nothing, so they keep their seed and a command may move them


# A straight wrist gives reach, but buckles under the chest's weight, and cannot straighten again while it carries that.
# So the robot folds its wrists while it sits on its heels, and lies down and pushes up on the heels of its hands.
_FOLDED = -1.4  # rad

ROOT = "standing"
KEYS = {
    "crouch": Key(ROOT, (-1.2, 1.5, -0.65, 0.1, -0.6, 1.2), {"pelvis": 0.58, "over": 0, "soles": 0}),
    "squat": Key(
        "crouch",
        (-2.1, 2.3, -0.8, 0.3, -1.3, 1.3),
        {"pelvis": 0.36, "over": 0, "hands": 0.08, "reach": 0.33, "soles": 0},
    ),
    "hands_ahead": Key(
        "squat", (-2.45, 2.3, -0.85, 0.4, -1.9, 1.4), {"over": 0.08, "hands": 0, "reach": 0.42, "soles": 0}
    ),
    "knees_down": Key("hands_ahead", (-2.1, 2.7, -0.85, 0.4, -1.7, 1.4), {"knees": 0, "hands": 0, "head": 0.42}),
    "on_heels": Key(
        "knees_down", (-1.7, 2.85, -0.8, 0.45, -1.5, 1.1), {"knees": 0, "hands": 0.05, "behind_knees": 0.06}
    ),
    "hands_out": Key(
        "on_heels", (-2.1, 2.3, -0.85, 0.1, -2.3, 1.4), {"knees": 0, "hands": 0, "head": 0.3, "reach": 0.98}, _FOLDED
    ),
    "all_fours": Key(
        "hands_out",
        (-1.3, 1.6, -0.7, -0.1, -1.75, 1.3),
        {"knees": 0, "hands": 0, "pelvis": 0.375, "pitch": 1.5},
        _FOLDED,
    ),
    "hips_down": Key(
        "all_fours", (-0.5, 0.95, -0.55, -0.25, -0.7, 0.4), {"pelvis": 0.23, "hands": 0, "head": 0.33}, _FOLDED
    ),
    "on_front": Key(
        "hips_down", (0, 0.3, 0, -0.2, 0.4, -0.8), {"pelvis": 0.08, "pitch": 1.55, "head": 0.15, "hands": 0}, _FOLDED
    ),
    "heels_upright": Key(
        "on_heels", (-1.3, 2.75, -0.85, 0.1, -0.4, 1.1), {"knees": 0, "pitch": 0.45, "behind_knees": 0.12}
    ),
    "kneeling": Key(
        "heels_upright",
        (-0.45, 2.2, -0.7, 0, 0.1, 1.0),
        {"knees": 0, "pelvis": 0.45, "pitch": 0.05, "behind_knees": 0.11},
        free_arms=True,
    ),
    "open_crouch": Key(ROOT, (-1.25, 1.55, -0.6, 0.2, 0, 1.3, 0.35, 0.3, 0.9), {"pelvis": 0.58, "over": 0, "soles": 0}),
    "open_squat": Key(
        "open_crouch", (-2.0, 2.45, -0.85, 0.3, 0, 1.3, 0.45, 0.4, 1.1), {"pelvis": 0.33, "over": 0, "soles": 0}
    ),
    "deepest_squat": Key(
        "open_squat",
        (-2.25, 2.8, -0.85, 0.3, 0.8, 1.5, 0.6, 0.6, 0.4),
        {"pelvis": 0.24, "over": -0.02, "hands": 0.04, "reach": -0.2, "soles": 0},
    ),
    "hands_behind": Key(
        "deepest_squat",
        (-1.9, 2.8, -0.8, 0.1, 0.7, 1.5, 0.6, 0.6, 0.35),
        {"pelvis": 0.2, "over": -0.1, "hands": 0, "reach": -0.3, "soles": 0},
    ),
    "seat_down": Key(
        "hands_behind", (-2.1, 2.6, -0.3, 0.1, 0.8, 1.35, 0.5, 0.5, 0.3), {"pelvis": 0.14, "pitch": -0.3, "hands": 0}
    ),
    "legs_out": Key(
        "seat_down",
        (-1.6, 1.1, 0.3, 0.2, 1.0, 1.1, 0.3, 0.25, 0.35),
        {"pelvis": 0.14, "pitch": -0.45, "hands": 0},
        comes_back=False,
    ),
    "leaning_back": Key("legs_out", (-0.85, 0.5, 0.3, 0.4, 1.5, 0.3, 0.15, 0.2, 0.5), {"pitch": -1.05, "hands": 0}),
    "on_back": Key(
        "leaning_back",
        (-0.1, 0.3, 0.1, 0.25, 0.3, 0.8, 0.1, 0.1, 0.5),
        {"pelvis": 0.07, "pitch": -1.55, "head": 0.14},
        comes_back=False,
    ),
    "sitting": Key(
        "legs_out",
        (-1.75, 0.5, 0.2, 0.1, 0.1, 0.1, 0.25, 0, 0.4),
        {"pelvis": 0.15, "pitch": 0.03},
        comes_back=False,
        free_arms=True,
    ),
}


def lineage(name: str) -> list[str]:
    """The keys on the way from standing to this one, itself included."""
    if name == ROOT:
        return []
    return [*lineage(KEYS[name].parent), name]
