"""The buffer's features, with what every inference would otherwise compute again."""

import numpy as np

from bfm_ros.arrays import Array

_CHUNK = 4096


class Features:
    """`phi` is (states, d). It stays float32, because passes over it are limited by memory speed."""

    def __init__(self, phi: Array) -> None:
        self.phi = phi
        self.mean = phi.mean(0, dtype=np.float64)
        blocks = (phi[start : start + _CHUNK].astype(np.float64) for start in range(0, len(phi), _CHUNK))
        self.moment: Array = np.sum([block.T @ block for block in blocks], 0) / len(phi)  # E[phi phi^T]
        self.eigenvalues, self.eigenvectors = np.linalg.eigh(self.moment)

    def weighted_sum(self, weights: Array) -> Array:
        # Tiny weights would be float32 denormals, which make the product many times slower.
        weights = np.where(np.abs(weights) < 1e-25, 0, weights).astype(self.phi.dtype)
        return (weights @ self.phi).astype(np.float64)

    def score_deviation(self, z: Array) -> float:
        """The standard deviation of the scores phi . z."""
        return float(np.sqrt(max(z @ self.moment @ z - (self.mean @ z) ** 2, 0)))
