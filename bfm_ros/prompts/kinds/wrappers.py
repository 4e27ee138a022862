"""The prompts that act on other prompts: to hold one, to check one, and to cancel one."""

from dataclasses import dataclass
from typing import NoReturn

from bfm_ros.errors import PromptError
from bfm_ros.prompts.goal import Goal
from bfm_ros.prompts.kinds.base import MAX_DATA_LENGTH, Context, Prompt, Resolved
from bfm_ros.prompts.reward import Reward


@dataclass(frozen=True)
class WrapperPrompt(Prompt):
    """A prompt whose body is another prompt's text form, or nothing."""

    max_length = MAX_DATA_LENGTH

    inner: Prompt | None = None

    @classmethod
    def parse(cls, body: str) -> NoReturn:
        """Only `parse_prompt` knows every kind, so it reads the inner prompt."""
        raise NotImplementedError

    @property
    def body(self) -> str:
        """The inner prompt's text form."""
        return self.inner.text if self.inner else ""

    def describe(self) -> str:
        """The keyword, and the inner prompt's description."""
        return f"{self.keyword}: {self.inner.describe()}" if self.inner else f"{self.keyword}:"

    def resolve(self, context: Context) -> Resolved:
        """What the inner prompt means."""
        if self.inner is None:
            raise PromptError(f"'{self.keyword}:' must be followed by a prompt")
        return self.inner.resolve(context)


class HoldPrompt(WrapperPrompt):
    """A pose for the upper body, which stays under later prompts. Without one, it releases the hold."""

    keyword = "hold"
    summary = "Keep a reward or a goal for the upper body under later prompts and stops. Alone, release it."
    example = "hold: carry"

    def wanted(self, context: Context) -> Reward | Goal | None:
        """What the inner prompt means, if there is one."""
        wanted = self.inner and self.resolve(context)
        assert wanted is None or isinstance(wanted, Reward | Goal)
        return wanted


class CheckPrompt(WrapperPrompt):
    """Asks whether a prompt would be accepted, and runs nothing."""

    keyword = "check"
    summary = "Say whether a prompt would be accepted, without running it."
    example = "check: crouch(height=0.6)"
    ends_itself = True


class CancelPrompt(WrapperPrompt):
    """Ends the tasks that have this prompt's tag."""

    keyword = "cancel"
    summary = "End the tasks that were sent with the same tag, and no others."
    example = "[mine] cancel:"

    @property
    def only_ends(self) -> bool:
        """It starts nothing."""
        return True

    def resolve(self, context: Context) -> NoReturn:
        """One with a tag is never resolved."""
        raise PromptError(f"a cancel needs the tag of what it ends, as in '{self.example}'")
