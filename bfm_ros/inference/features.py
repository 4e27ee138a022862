"""The buffer's features, with what every inference would otherwise compute again."""

import copy

import numpy as np

from bfm_ros.arrays import Array

RIDGE = 1e-6  # enough for rank-deficient features to have an answer

_CHUNK = 4096  # states that are in double precision at once
_DENORMAL = 1e-25  # a smaller weight would make a float32 product many times slower


class Features:
    """`phi` is (states, d). It stays float32, because passes over it are limited by memory speed.

    A vector with a value for each state, such as a reward, has the buffer's states first, and then any proposals.
    """

    def __init__(self, phi: Array, ridge: float = RIDGE) -> None:
        self.phi = phi
        self.ridge = ridge  # of least squares, as a part of the features' mean square
        self.mean = phi.mean(0, dtype=np.float64)
        blocks = (phi[start : start + _CHUNK].astype(np.float64) for start in range(0, len(phi), _CHUNK))
        self.moment: Array = np.sum([block.T @ block for block in blocks], 0) / len(phi)  # E[phi phi^T]
        self.eigenvalues, self.eigenvectors = np.linalg.eigh(self.moment)
        self._proposals = phi[:0]
        self._repeats = 1

    def with_proposals(self, proposals: Array, repeats: int) -> "Features":
        """With more states (n, d), each counted `repeats` times in a row. The moments stay those of the buffer."""
        other = copy.copy(self)
        other._proposals = proposals
        other._repeats = repeats
        return other

    def weighted_sum(self, weights: Array) -> Array:
        """The sum of the states' features (d,), each times its weight."""
        of_buffer, of_proposals = np.split(weights, [len(self.phi)])
        of_buffer = np.where(np.abs(of_buffer) < _DENORMAL, 0, of_buffer).astype(self.phi.dtype)
        return of_buffer @ self.phi + of_proposals.reshape(-1, self._repeats).sum(1).astype(float) @ self._proposals

    def select(self, mask: Array) -> Array:
        """The features of the marked states, with each proposal once."""
        of_buffer, of_proposals = np.split(mask, [len(self.phi)])
        return np.vstack([self.phi[of_buffer], self._proposals[of_proposals[:: self._repeats]]])

    def score_deviation(self, z: Array) -> float:
        """The standard deviation of the buffer's scores phi . z."""
        return float(np.sqrt(max(z @ self.moment @ z - (self.mean @ z) ** 2, 0)))
