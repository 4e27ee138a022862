"""Saved tasks: a task vector that is run exactly as it was inferred."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from bfm_ros.errors import PromptError
from bfm_ros.files import read_json, replacing
from bfm_ros.prompts.kinds.base import MAX_DATA_LENGTH, Context, Prompt, Vector
from bfm_ros.prompts.kinds.numbers import write_numbers
from bfm_ros.robot.spec import Record

_MAX_NUMBER = 1e15  # beyond it, the square of a vector's length overflows a float32


class SavedTask(Record):
    """The file that `bfm infer --save` writes. Only `model_id` and `z` decide what runs."""

    task_format: Literal[1]
    model_id: Annotated[str, Field(pattern=r"^\S+$")]
    prompt: str = ""
    method: str = ""
    predicted_score: float | None = None
    warning: str = ""
    z: Annotated[tuple[float, ...], Field(min_length=1)]

    def write(self, path: Path) -> None:
        """Writes JSON with a line for each key."""
        lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in self.model_dump().items())
        with replacing(path) as new:
            new.write_text("{\n" + ",\n".join(lines) + "\n}\n")


@dataclass(frozen=True)
class VectorPrompt(Prompt):
    """A task vector, with the model that it was inferred for."""

    keyword = "vector"
    aliases = ("saved",)
    summary = "A saved task: a model's id and a task vector, as `bfm infer --save` writes them."
    example = "vector: 0123456789abcdef 0.3 -1.2 0.8"
    suffixes = (".json", ".task")
    max_length = MAX_DATA_LENGTH

    model_id: str
    z: tuple[float, ...]

    @classmethod
    def parse(cls, body: str) -> "VectorPrompt":
        """Reads the id, and then numbers between spaces."""
        try:
            model_id, *numbers = body.split()
            return cls(model_id, tuple(map(float, numbers)))
        except ValueError:
            raise PromptError("a vector is a model's id and then numbers; `bfm send FILE` sends a saved one") from None

    @classmethod
    def load(cls, path: Path) -> "VectorPrompt":
        """Reads a `SavedTask`."""
        saved = read_json(path, SavedTask)
        return cls(saved.model_id, saved.z)

    @property
    def body(self) -> str:
        """The id, and the exact numbers."""
        return f"{self.model_id} {write_numbers(self.z)}"

    def describe(self) -> str:
        """Its size and its model."""
        return f"vector: {len(self.z)} numbers for the model {self.model_id:.80}"

    def resolve(self, context: Context) -> Vector:
        """The vector, if it is this model's or an earlier version's."""
        bundle = context.model.bundle
        if self.model_id not in bundle.known_ids:
            raise PromptError(
                f"the task was saved for the model {self.model_id:.80}, but this one is {bundle.model_id}; "
                "infer it again from its prompt"
            )
        z = np.array(self.z)
        if len(z) != bundle.manifest.z_dim:
            raise PromptError(f"the vector has {len(z):,} numbers, but the model's have {bundle.manifest.z_dim}")
        if not 1 / _MAX_NUMBER < np.abs(z).max() < _MAX_NUMBER:
            raise PromptError(f"the vector must not be zero, and its numbers must be finite and under {_MAX_NUMBER:g}")
        return Vector(z)
