"""The exceptions that bad input raises. Each message names the cause."""

import difflib
from collections.abc import Iterable

import pydantic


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
    close = difflib.get_close_matches(name, names, n=3, cutoff=0.6)
    if not close and len(names) <= 24:
        return f"The valid names are: {', '.join(names)}."
    return f"The nearest names are: {', '.join(close or difflib.get_close_matches(name, names, n=3, cutoff=0))}."


def explain(error: pydantic.ValidationError) -> str:
    """One line that names each bad key of a file."""
    return "; ".join(
        f"{'.'.join(map(str, problem['loc'])) or 'the top level'}: {problem['msg']}"
        + (f", not {problem['input']!r:.80}" if problem["type"] == "literal_error" else "")
        for problem in error.errors()
    )
