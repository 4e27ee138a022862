"""The exceptions that bad input raises. Each message names the cause."""

import difflib
from collections.abc import Iterable

import pydantic

_SUGGESTIONS = 3
_CLOSE = 0.6  # difflib's similarity, from 0 to 1
_FEW_ENOUGH_TO_LIST = 24  # names
_EXPLAINED = 5  # problems of one file
_PLAIN_WORDS = {  # for those of pydantic's messages that speak of Python
    "model_type": "expected keys with values",
    "dict_type": "expected keys with values",
    "tuple_type": "expected a list",
    "extra_forbidden": "unknown key",
}


class BfmError(Exception):
    """The base of every error that this package raises on purpose."""


class PromptError(BfmError):
    """A prompt cannot become a task."""


class BundleError(BfmError):
    """A model bundle is damaged, or does not fit its use."""


class ConfigError(BfmError):
    """A file, parameter or argument is wrong."""


class ControlError(BfmError):
    """The robot cannot be controlled, or cannot change mode as asked."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid names nearest to `name`, or all of them if they are few."""
    names = sorted(valid)
    nearest = difflib.get_close_matches(name, names, n=_SUGGESTIONS, cutoff=_CLOSE)
    if not nearest and len(names) <= _FEW_ENOUGH_TO_LIST:
        return f"The valid names are: {', '.join(names)}."
    if not nearest:
        nearest = difflib.get_close_matches(name, names, n=_SUGGESTIONS, cutoff=0)
    return f"The nearest names are: {', '.join(nearest)}."


def explain(error: pydantic.ValidationError) -> str:
    """One line that names the first few bad keys of a file."""
    parts = []
    for problem in error.errors()[:_EXPLAINED]:
        key = ".".join(map(str, problem["loc"])) or "the top level"
        cause = _PLAIN_WORDS.get(problem["type"], problem["msg"].removeprefix("Value error, "))
        shows_input = problem["type"] in ("literal_error", "float_parsing")
        parts.append(f"{key:.120}: {cause}" + (f", not {problem['input']!r:.80}" if shows_input else ""))
    if error.error_count() > _EXPLAINED:
        parts.append(f"and {error.error_count() - _EXPLAINED:,} more")
    return "; ".join(parts)
