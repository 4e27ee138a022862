"""A routine file: a YAML list of prompts, each for a time or until it succeeds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import pydantic
from pydantic import BeforeValidator, Field

from bfm_ros.errors import BfmError, ConfigError, explain, suggest
from bfm_ros.files import read_yaml
from bfm_ros.prompts.kinds import (
    BY_KEYWORD,
    CancelPrompt,
    CheckPrompt,
    HoldPrompt,
    LabelsPrompt,
    MotionPrompt,
    Prompt,
    UtilityPrompt,
    VectorPrompt,
    parse_prompt,
)
from bfm_ros.robot.spec import Record

MAX_STEPS = 200
MAX_SECONDS = 600.0  # of one step
MAX_FILE_BYTES = 200_000

_NAME_LENGTH = 200  # characters, past which a step goes by its prompt's description
_UNSCORED = (UtilityPrompt, LabelsPrompt, VectorPrompt)  # nothing tells when these have succeeded


def _without_unit(value: Any) -> Any:
    """Lets people write `3 s`. YAML reads `yes` as true, which is no time."""
    return str(value).strip().removesuffix("s").strip()


Seconds = Annotated[float, Field(gt=0, le=MAX_SECONDS), BeforeValidator(_without_unit)]


class Ending(Record):
    """When a step is over."""

    seconds: Seconds | None = None  # for which it runs; without this, it runs until it succeeds
    score: Annotated[float, Field(gt=0, le=1)] | None = None  # the achieved score that counts as success
    timeout: Seconds | None = None  # within which it must succeed


class _Playback(Record):
    fps: float | None = None  # of a clip whose file does not say
    speed: float | None = None
    loop: bool = False


@dataclass(frozen=True)
class Step:
    """One prompt of a routine."""

    number: int  # from 1
    prompt: Prompt
    ending: Ending

    @property
    def name(self) -> str:
        """For captions and reports."""
        text = self.prompt.text
        short = text.removeprefix("reward: ") if len(text) <= _NAME_LENGTH else self.prompt.describe()
        return " ".join(short.replace(": reward: ", ": ").split())


def read_routine(path: Path) -> list[Step]:
    """The file's steps, or a `ConfigError` that names every malformed one. Files that they name lie beside it."""
    entries = read_yaml(path, object, MAX_FILE_BYTES)
    if not (isinstance(entries, list) and entries):
        raise ConfigError(f"{path}: a routine is a list of prompts, each on a line that starts with '- '")
    if len(entries) > MAX_STEPS:
        raise ConfigError(f"{path} has {len(entries):,} steps, and the limit is {MAX_STEPS}")
    steps = []
    problems = []
    for number, entry in enumerate(entries, 1):
        try:
            steps.append(_read_step(number, entry, path.parent))
        except BfmError as error:
            problems.append(f"{path}, step {number}: {error}")
    if problems:
        raise ConfigError("\n".join(problems))
    return steps


def _read_step(number: int, entry: Any, folder: Path) -> Step:
    if entry is None:
        raise ConfigError("it is empty")
    fields = entry if isinstance(entry, dict) else {"prompt": entry}
    keys = {"_".join(str(key).lower().split()): value for key, value in fields.items()}
    if len(keys) < len(fields):
        raise ConfigError("a key appears twice")
    timing = {key: keys.pop(key) for key in Ending.model_fields if key in keys}
    playing = {key: keys.pop(key) for key in _Playback.model_fields if key in keys}
    if blank := [key for key, value in (timing | playing).items() if value is None]:
        raise ConfigError(f"`{blank[0]}` needs a number")
    try:
        ending = Ending.model_validate(timing)
        playback = _Playback.model_validate(playing)
    except pydantic.ValidationError as error:
        raise ConfigError(explain(error)) from error
    prompt = parse_prompt(_text_form(keys), folder, playback.fps)
    if isinstance(prompt, MotionPrompt):
        prompt = prompt.played(playback.speed, playback.loop)
    elif playing:
        raise ConfigError(f"`{next(iter(playing))}` goes only with a motion")

    _check_step(prompt, ending)
    if ending.seconds and (lasting := prompt.lasting(ending.seconds)) != prompt:
        return Step(number, lasting, Ending())  # it keeps its own time
    return Step(number, prompt, ending)


def _check_step(prompt: Prompt, ending: Ending) -> None:
    if isinstance(prompt, CheckPrompt | CancelPrompt):
        raise ConfigError(f"`{prompt.keyword}` cannot be a step")
    if prompt.idle:
        raise ConfigError("a velocity of zero starts no task; write `stand`")
    if ending.seconds and ending.timeout:
        raise ConfigError("give either `seconds`, or a `timeout` within which it must succeed, and not both")
    if isinstance(prompt, _UNSCORED) and not ending.seconds:
        raise ConfigError(f"nothing tells when this {prompt.keyword} has succeeded, so give it `seconds`")
    if isinstance(prompt, MotionPrompt) and prompt.loop and not ending.seconds:
        raise ConfigError("a clip that loops never ends, so give it `seconds`")
    if ending.score and (prompt.ends_itself or isinstance(prompt, _UNSCORED)):
        raise ConfigError(f"a {prompt.keyword} takes no `score`")


def _text_form(keys: dict[str, Any]) -> str:
    """YAML takes `place: 1 0 0` for a key and its value, so this joins them again."""
    kinds = ["prompt", *BY_KEYWORD]
    for key in keys:
        if key not in kinds:
            raise ConfigError(
                f"unknown key '{key:.80}'. {suggest(key[:80], [*kinds, *Ending.model_fields, *_Playback.model_fields])}"
            )
    if len(keys) != 1:
        found = " and ".join(keys) or "none"
        raise ConfigError(f"a step has one prompt, and this has {found}. Start each step with '- '")
    ((key, value),) = keys.items()
    if key == HoldPrompt.keyword and isinstance(value, dict) and len(value) == 1:
        ((inner, body),) = value.items()
        if inner in BY_KEYWORD:
            return f"{key}: {inner}: {_words(body)}"
    return _words(value) if key == "prompt" else f"{key}: {_words(value)}"


def _words(value: Any) -> str:
    """A prompt's body, from text, a list of numbers, or a mapping of joints to angles."""
    if isinstance(value, dict):
        return " ".join(f"{name}={_word(angle)}" for name, angle in value.items())
    if isinstance(value, list):
        return " ".join(map(_word, value))
    return "" if value is None else _word(value)


def _word(value: Any) -> str:
    if isinstance(value, dict | list):
        raise ConfigError("its prompt is nested too deeply; write it as one line of text, in quotes")
    return str(value)
