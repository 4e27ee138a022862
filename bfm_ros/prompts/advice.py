"""What to send instead of a prompt that does not compile. Nothing that is guessed here is ever run."""

import ast
import contextlib
import difflib
import inspect
import re
from collections.abc import Collection, Iterable, Mapping

from bfm_ros.errors import suggest
from bfm_ros.model.manifest import NamedTask

OFFERS = 3  # tasks in one message
_EXAMPLE_MARGIN = "0.1"
_ALIKE = 0.75  # the similarity from which two words count as one, misspelt or inflected
_NAME_WEIGHT = 3  # of a word in a task's name, against one in its description

_ENGLISH = re.compile(r"[^\W\d](?:[\w ,'!?%]|\.(?![a-z])|(?<=[a-z])-(?=[a-z]))*")
_FILLER = {"a", "an", "and", "at", "do", "for", "in", "it", "of", "on", "or", "please", "the", "this", "to", "your"}
_SYNONYMS = (
    {"hand", "hands", "arm", "arms", "palm"},
    {"raise", "lift", "wave", "up"},
    {"lower", "drop", "down"},
    {"walk", "go", "move", "forward", "backward", "come"},
    {"run", "jog", "sprint", "walk"},
    {"crouch", "squat", "duck"},
    {"turn", "spin", "rotate"},
    {"jump", "hop", "leap"},
    {"leg", "foot"},
    {"lie", "lay", "sleep"},
    {"reach", "point", "touch", "grab"},
    {"still", "wait", "stay"},
)
_REMEDIES = {
    r"\b(emergency|estop|e-stop)\b": "For an emergency stop, publish true on bfm/estop.",
    r"\b(stop|halt|cancel|freeze)\b": "To end the task and stand, call the service bfm/stop: `bfm call bfm/stop`.",
    r"\b(get|stand)[ _-]?up\b": "To get up after a fall, call the service bfm/get_up: `bfm call bfm/get_up`.",
    r"\b(damp|relax|limp)\b": "To go limp, call the service bfm/damp: `bfm call bfm/damp`.",
    r"^(start|reset)\b": "Modes change through the services bfm/arm, bfm/start and bfm/reset: see `bfm call --help`.",
    r"\b(help|what|list)\b": "`bfm inspect` lists every task, quantity and function.",
}
_MISSING = {
    r"power|energy|effort|torque|\w+\.(torque|effort|power)": (
        "A reward reads only the robot's pose and velocity. For power, send a utility: `utility: vx * (power < 130)`."
    ),
    r"(base\.)?(x|y|yaw|heading)": (
        "A reward cannot tell where the robot is or which way it faces. To go somewhere, send `place: X Y YAW`; "
        "to move, use base.vx, base.vy or base.wz."
    ),
    r"vx|vy|vz|wz|z|roll|pitch": "In a reward it is base.{}.",
    r"(base\.)?height": "In a reward it is base.z.",
    r"(base\.)?speed": "Write norm(base.vx, base.vy).",
    r"t|time": "A reward cannot tell the time. For steps in a row, write a routine or a motion.",
}


def is_english(text: str) -> bool:
    """Whether tidy `text` is only words, with none of the language's calls, quantities or operators."""
    return bool(_ENGLISH.fullmatch(text))


def for_english(text: str, tasks: Mapping[str, NamedTask], quantities: Iterable[str]) -> str:
    """A refusal that offers the service for `text`, or else the nearest tasks as expressions to send."""
    if " " in text:
        cause = f"'{text:.80}' is a syntax error: prompts are expressions, and plain English is never guessed at."
    else:
        cause = f"unknown name '{text:.80}'."
    for pattern, remedy in _REMEDIES.items():
        if re.search(pattern, text):
            return f"{cause} {remedy}"

    words = _words(text[:200])
    relevance = {name: _relevance(words, name, task) for name, task in tasks.items()}
    nearest = sorted(filter(relevance.get, tasks), key=lambda name: -relevance[name])[:OFFERS]
    if not nearest:
        return f"{cause} {suggest(text[:80], tasks or quantities)} `bfm inspect` describes them."
    offers = "; ".join(_offer(name, tasks[name], words) for name in nearest)
    return f"{cause} The nearest tasks, ready to send: {offers}. Combine tasks with *"


def for_name(name: str, quantities: Collection[str]) -> str:
    """What works in place of a name that people expect among these `quantities`; empty for any other name."""
    if "base.vx" not in quantities:  # they are a utility's outcomes
        short = name.removeprefix("base.") if name != "base.z" else "height"
        return f"A utility is over outcomes, and calls it {short}." if short in quantities else ""
    return next((remedy.format(name) for pattern, remedy in _MISSING.items() if re.fullmatch(pattern, name)), "")


def for_call(name: str, form: inspect.Signature, args: list[ast.expr], keywords: dict[str, ast.expr]) -> str:
    """A sentence that shows the right call, with as much of the wrong one's arguments as fits."""
    parameters = [p for p in form.parameters.values() if p.kind is not p.VAR_POSITIONAL]
    if len(args) > len(parameters) > 0:
        return "Is one of the commas a decimal comma?"
    unfilled = [p.name for p in parameters[len(args) :]]
    named = {key: value for key, value in keywords.items() if key in unfilled}
    for key in (key for key in keywords if key not in form.parameters):
        is_word = isinstance(getattr(keywords[key], "value", None), str)
        free = [p for p in unfilled if p not in named and isinstance(form.parameters[p].default, str) == is_word]
        if free:
            named[(difflib.get_close_matches(key, free, 1) or free)[0]] = keywords[key]

    with contextlib.suppress(RecursionError):
        parts = [ast.unparse(node) for node in args[: len(parameters)]]
        for parameter in parameters[len(args) :]:
            if parameter.name in named:
                parts.append(f"{parameter.name}={ast.unparse(named[parameter.name])}")
            elif parameter.default is parameter.empty:
                parts.append(f"{parameter.name}={_EXAMPLE_MARGIN if parameter.name == 'margin' else '...'}")
        return f"Write, for example, {name}({', '.join(parts):.200})"
    return ""


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", text.lower())) - _FILLER


def _relevance(words: set[str], name: str, task: NamedTask) -> float:
    """How well `words` match a task's name and description. A name with words that they lack matches less."""
    named = _words(name)
    described = _words(task.doc)
    return sum(max(_NAME_WEIGHT * _match(word, named), _match(word, described)) for word in words) / (
        1 + 0.1 * len(named)
    )


def _match(word: str, others: set[str]) -> float:
    if word in others:
        return 1.0
    if any(word in group and group & others for group in _SYNONYMS):
        return 0.7
    return 0.6 * bool(difflib.get_close_matches(word, others, 1, _ALIKE))


def _offer(name: str, task: NamedTask, words: set[str]) -> str:
    """The task as an expression, with any of its word parameters that `words` name, and what it does."""
    chosen = [
        f'{parameter}="{choice}"'
        for parameter, choices in task.parameters.items()
        if isinstance(choices, list)
        for choice in [choice for choice in choices if choice.lower() in words][:1]
    ]
    expression = f"{name}({', '.join(chosen)})" if chosen else name
    return f"`{expression}` ({task.doc.rstrip('.')})" if task.doc else f"`{expression}`"
