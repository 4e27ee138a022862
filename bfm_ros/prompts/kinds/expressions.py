"""The prompts that are written in the task language."""

from dataclasses import dataclass

from bfm_ros.prompts.kinds.base import Context, Prompt
from bfm_ros.prompts.reward import Reward
from bfm_ros.prompts.syntax import MAX_LENGTH
from bfm_ros.prompts.utility import Utility


@dataclass(frozen=True)
class ExpressionPrompt(Prompt):
    """An expression. The language parses it in `resolve`, since that takes the model's names."""

    expression: str

    @classmethod
    def parse(cls, body: str) -> "ExpressionPrompt":
        """Takes any text."""
        return cls(body)

    @property
    def body(self) -> str:
        """The expression."""
        return self.expression

    def describe(self) -> str:
        """The bare expression."""
        return self.expression[:MAX_LENGTH]


class RewardPrompt(ExpressionPrompt):
    """A reward over the robot's state."""

    keyword = "reward"
    summary = "A reward, or a named task. It needs no keyword."
    example = 'walk(vx=0.5) * raise_arm(side="left")'

    @property
    def text(self) -> str:
        """The bare expression, unless that could be taken for a keyword or a tag."""
        ambiguous = ":" in self.expression or self.expression.lstrip().startswith("[")
        return super().text if ambiguous else self.expression

    @property
    def only_ends(self) -> bool:
        """A bare `stand` is how people stop the robot."""
        return self.expression.strip() == "stand"

    def resolve(self, context: Context) -> Reward:
        """The reward in each buffer state."""
        return context.model.read_reward(self.expression)


class UtilityPrompt(ExpressionPrompt):
    """A utility over outcomes, for GDSF to pursue."""

    keyword = "utility"
    summary = "A utility over the outcomes vx, vy, wz, height and power."
    example = "utility: vx * (power < 130)"

    def resolve(self, context: Context) -> Utility:
        """The utility, if some outcome that the model can sustain earns it."""
        return context.model.utility(self.expression)
