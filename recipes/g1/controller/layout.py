"""Vectors with named parts, so that sizes, order and mirrors come from one table."""

from collections.abc import Mapping

import torch
from torch import Tensor

Parts = dict[str, Tensor]  # each (batch, size)


class Layout:
    """The parts of a vector, in order, with the size of each."""

    def __init__(self, **sizes: int) -> None:
        self.sizes = sizes
        self.size = sum(sizes.values())

    def join(self, parts: Mapping[str, Tensor]) -> Tensor:
        """The (batch, size) vector of these parts."""
        return torch.cat([parts[name] for name in self.sizes], 1)

    def split(self, vector: Tensor) -> Parts:
        """The parts of a (batch, size) vector, as views."""
        return dict(zip(self.sizes, vector.split([*self.sizes.values()], 1), strict=True))

    def index(self, name: str) -> int:
        """Where a part starts."""
        return sum([*self.sizes.values()][: [*self.sizes].index(name)])


class MirroredLayout(Layout):
    """A layout that is given each part's mirror, which also tells its size."""

    def __init__(self, **mirrors: Tensor) -> None:
        super().__init__(**{name: len(mirror) for name, mirror in mirrors.items()})
        self.mirror = torch.block_diag(*mirrors.values())
