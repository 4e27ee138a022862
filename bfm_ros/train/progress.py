"""What training reports as it goes."""

from collections.abc import Mapping
from typing import NamedTuple


class Progress(NamedTuple):
    """How far a stage has come. The figures' names are as the curves have them, with the most telling first."""

    stage: str
    done: int
    total: int
    figures: Mapping[str, float] = {}
