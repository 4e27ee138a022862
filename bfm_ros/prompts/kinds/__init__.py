"""One class for each kind of prompt. `bfm/prompt`, the commands, routines and the page take whatever `KINDS` lists."""

# ruff: noqa: F401

import re
from pathlib import Path

from bfm_ros.errors import PromptError, suggest
from bfm_ros.prompts.kinds.base import Prompt
from bfm_ros.prompts.kinds.wrappers import WrapperPrompt

# isort: off
# Importing a kind here registers it. Help lists them in this order.
from bfm_ros.prompts.kinds.expressions import RewardPrompt, UtilityPrompt
from bfm_ros.prompts.kinds.pose import GoalPrompt
from bfm_ros.prompts.kinds.driving import VelocityPrompt
from bfm_ros.prompts.kinds.place import PlacePrompt
from bfm_ros.prompts.kinds.hand import LeftHandPrompt, RightHandPrompt
from bfm_ros.prompts.kinds.motion import MotionPrompt
from bfm_ros.prompts.kinds.labels import LabelsPrompt
from bfm_ros.prompts.kinds.vector import VectorPrompt
from bfm_ros.prompts.kinds.wrappers import HoldPrompt, CheckPrompt, CancelPrompt
# isort: on

KINDS: tuple[type[Prompt], ...] = tuple(kind for kind in globals().values() if hasattr(kind, "keyword"))
BY_KEYWORD = {keyword: kind for kind in KINDS for keyword in (kind.keyword, *kind.aliases)}

# What each wrapper may hold.
_INSIDE: dict[type[Prompt], tuple[type[Prompt], ...]] = {
    HoldPrompt: (RewardPrompt, GoalPrompt),
    CheckPrompt: tuple(kind for kind in KINDS if kind not in (CheckPrompt, CancelPrompt)),
    CancelPrompt: (),
}
_TAG = re.compile(r"\[([\w./:-]{1,64})\]", re.ASCII)
_KEYWORD = re.compile(r"([a-z][a-z_ -]{0,40}):", re.ASCII | re.IGNORECASE)
_BLANKS = " \t\r\n\xa0\ufeff\u200b"


def split_tag(text: str) -> tuple[str, str]:
    """The `[tag]` that a sender put first, or "" if there is none, and the rest of the text."""
    text = text.lstrip(_BLANKS)
    if match := _TAG.match(text):
        return match[1], text[match.end() :].lstrip(_BLANKS)
    return "", text


def parse_prompt(text: str, folder: Path | None = None, fps: float | None = None) -> Prompt:
    """The prompt that a text form spells. Text without a keyword is a reward.

    With a `folder`, a body may be the name of a file there, as in `motion: wave.yaml`, and then needs no keyword. Nodes
    give none, so a message can never make them read a file. `fps` is the rate of a clip whose file does not say.
    """
    if "\0" in text:  # ROS cuts a string there, so the robot would run only its first part
        raise PromptError("the prompt has a NUL character in it")
    return _parse(text, folder, KINDS, fps)


def _parse(text: str, folder: Path | None, allowed: tuple[type[Prompt], ...], fps: float | None) -> Prompt:
    kind, body = _split_keyword(text.strip(_BLANKS))
    if kind not in allowed:
        keywords = " or a ".join(other.keyword for other in allowed)
        raise PromptError(f"expected {f'a {keywords}' if allowed else 'nothing more'}, not '{text.strip():.80}'")
    if len(body) > kind.max_length:
        raise PromptError(f"the prompt has {len(body):,} characters, and the limit is {kind.max_length:,}")
    if issubclass(kind, WrapperPrompt):
        return kind(_parse(body, folder, _INSIDE[kind], fps) if body else None)
    if fps is not None and not (kind is MotionPrompt and _names_file(kind, body)):
        raise PromptError("fps goes only with the file of a clip")
    if not _names_file(kind, body):
        return kind.parse(body)
    if folder is None:
        raise PromptError(f"the robot reads no files: send '{body:.80}' with `bfm send`, which does")
    path = folder / Path(body).expanduser()
    return MotionPrompt.load(path, fps) if kind is MotionPrompt else kind.load(path)


def _split_keyword(text: str) -> tuple[type[Prompt], str]:
    if not (match := _KEYWORD.match(text)):
        by_suffix = (kind for kind in KINDS if "#" not in text and _names_file(kind, text))
        return next(by_suffix, RewardPrompt), text
    keyword = re.sub(r"[ -]+", "_", match[1].strip().lower())
    if keyword not in BY_KEYWORD:
        raise PromptError(f"unknown kind of prompt '{keyword}'. {suggest(keyword, (kind.keyword for kind in KINDS))}")
    return BY_KEYWORD[keyword], text[match.end() :].strip(_BLANKS)


def _names_file(kind: type[Prompt], body: str) -> bool:
    return body[-10:].lower().endswith(kind.suffixes)
