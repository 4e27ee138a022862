"""A reward that the user's own code has computed, as a prompt."""

import io
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import ConfigError, PromptError
from bfm_ros.files import read_bytes
from bfm_ros.prompts.kinds.base import MAX_DATA_LENGTH, Context, Prompt
from bfm_ros.prompts.reward import Reward

MAX_FILE_BYTES = 32_000_000


@dataclass(frozen=True, eq=False)
class LabelsPrompt(Prompt):
    """One reward for each state of the model's buffer."""

    keyword = "labels"
    aliases = ("reward_labels",)
    summary = "One reward for each of the model's states, from your own code."
    example = "labels: 0.1 0.9 0.4"
    suffixes = (".npy",)
    max_length = MAX_DATA_LENGTH

    labels: Array  # (states,)

    @classmethod
    def parse(cls, body: str) -> "LabelsPrompt":
        """Reads numbers between spaces."""
        try:
            return cls(np.array(body.split(), np.float32))
        except ValueError as error:
            raise PromptError(f"labels are numbers with decimal points, between spaces: {error!s:.120}") from None

    @classmethod
    def load(cls, path: Path) -> "LabelsPrompt":
        """Reads a .npy file."""
        content = io.BytesIO(read_bytes(path, MAX_FILE_BYTES))
        try:
            labels = np.lib.format.read_array(content).astype(np.float32, casting="same_kind").squeeze()
        except (ValueError, TypeError, MemoryError) as error:
            raise ConfigError(f"cannot read {path} as a .npy array of numbers: {error}") from error
        if labels.ndim != 1:
            raise PromptError(f"{path} has the shape {labels.shape}, but labels are one number for each buffer state")
        return cls(labels)

    @property
    def body(self) -> str:
        """Each label with the digits that a float32 needs."""
        return " ".join(f"{label:.9g}" for label in self.labels.tolist())

    def describe(self) -> str:
        """Their number and checksum."""
        return f"labels: {len(self.labels)} with checksum {zlib.crc32(self.labels.astype(np.float32).tobytes()):08x}"

    def resolve(self, context: Context) -> Reward:
        """The labels as a reward, if there is one for each state."""
        return context.model.check_labels(self.labels)
