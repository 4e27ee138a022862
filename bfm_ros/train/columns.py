"""The names of a vector's elements, and how a left-right mirror maps them onto each other."""

import re
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from bfm_ros.train.tensors import constant

POLAR = (1.0, -1.0, 1.0)  # how x, y and z of a position or a direction change in the mirror
AXIAL = (-1.0, 1.0, -1.0)  # and those of a rotation
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")  # of a name such as FL_hip, leg_l_2 or LeftKnee


def image_of(name: str, sides: Mapping[str, str]) -> str:
    """The name of the same thing on the other side, or `name` itself. `sides` has each left word's right one."""
    swaps = {**sides, **{right: left for left, right in sides.items()}}
    return WORD.sub(lambda word: swaps.get(word[0], word[0]), name)


def is_on_right(name: str, sides: Mapping[str, str]) -> bool:
    """Whether it has one of the right side's words."""
    return not {*sides.values()}.isdisjoint(WORD.findall(name))


class Columns(nn.Module):
    """In the mirror, element i is `signs[i]` times the element named `images[i]`, by default itself."""

    def __init__(
        self, names: Sequence[str], signs: Sequence[float] | None = None, images: Sequence[str] | None = None
    ) -> None:
        super().__init__()
        self.names = list(names)
        self.images = list(images or names)
        self.order = constant([self.names.index(image) for image in self.images], torch.long)
        self.signs = constant([1.0] * len(names) if signs is None else signs)

    def __len__(self) -> int:
        return len(self.names)

    def mirror(self, values: Tensor) -> Tensor:
        """The mirror image of `values` (batch, columns)."""
        return values[:, self.order] * self.signs

    def select(self, names: Sequence[str]) -> "Columns":
        """Some of the columns. Each one's image must be among them."""
        rows = [self.names.index(name) for name in names]
        return Columns(names, self.signs[rows].tolist(), [self.images[row] for row in rows])

    def renamed(self, template: str, signed: bool = True) -> "Columns":
        """With each name put into `template`. A magnitude is not `signed`: the mirror never negates it."""
        names = [template.format(name) for name in self.names]
        return Columns(names, self.signs.tolist() if signed else None, [template.format(x) for x in self.images])

    @staticmethod
    def join(*parts: "Columns") -> "Columns":
        """The columns of `parts`, side by side."""
        return Columns(
            [name for part in parts for name in part.names],
            [sign for part in parts for sign in part.signs.tolist()],
            [image for part in parts for image in part.images],
        )

    @staticmethod
    def vector(prefix: str, signs: Sequence[float]) -> "Columns":
        """The x, y and z of one vector."""
        return Columns([prefix + axis for axis in "xyz"], signs)
