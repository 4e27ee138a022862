"""What Unitree's sources say of a G1's limits and variants."""

from bfm_ros.g1.motors import HARDWARE_TYPES

DAMPING_KD = 8.0  # N m s/rad, as in Unitree's examples

# C, in the order of a motor's two sensors. Above these, unitree_sdk2's g1/common/terminations.hpp stops the robot.
TEMPERATURE_LIMITS = {"casing": 85.0, "winding": 120.0}

# The bits of a motor's `motorstate` that only warn, by a third party's copy of Unitree's table. Any other is a fault.
MOTOR_WARNING_BITS = 0x20000

REMOTE_TIMEOUT = 3.0  # s of all-zero bytes, which Unitree's SDK takes as a lost remote

# Dexterous hands do not change the hardware type. They show only by the topics on which they report.
HAND_TOPICS = {
    "Dex3": ("/dex3/left/state", "/dex3/right/state", "/lf/dex3/left/state", "/lf/dex3/right/state"),
    "Inspire": ("/inspire/state", "/inspire_hand/state/l", "/inspire_hand/state/r"),
}

_VARIANTS = {
    "has 23 joints": (1, 4, 10),
    "has a locked waist": (3, 6, 12, 14, 16),
    "has arms only": (9,),
    "has other motors than the model was trained with": HARDWARE_TYPES,
}


def why_unfit(hardware_type: int) -> str:
    """What sets a `mode_machine` apart from those that a model lists, as a predicate."""
    return next((words for words, types in _VARIANTS.items() if hardware_type in types), "is unknown")
