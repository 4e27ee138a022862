"""What the page teaches: the named tasks, the joints, and a reference of the prompts' words."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from bfm_ros.model.bundle import Bundle
from bfm_ros.model.manifest import NamedTask
from bfm_ros.prompts.functions import FUNCTIONS
from bfm_ros.prompts.kinds import KINDS
from bfm_ros.prompts.kinds.expressions import UtilityPrompt
from bfm_ros.prompts.library import Languages
from bfm_ros.robot.quantities import DESCRIPTIONS


def catalog(bundle: Bundle, languages: Languages) -> dict[str, Any]:
    """Of this model, with the user's own tasks."""
    groups = [
        {"title": "Rewards", "prefix": "", "tasks": _tasks(languages.rewards.tasks)},
        {"title": "Utilities", "prefix": f"{UtilityPrompt.keyword}: ", "tasks": _tasks(languages.utilities.tasks)},
    ]
    return {
        "tasks": [group for group in groups if group["tasks"]],
        "joints": [joint.model_dump(include={"name", "lower", "upper", "default"}) for joint in bundle.robot.joints],
        "reference": _reference(bundle, languages),
    }


def _tasks(tasks: Mapping[str, NamedTask]) -> list[dict[str, Any]]:
    """A task without a description shows its expression."""
    return [
        {"name": name, "doc": task.doc or f"{task.reward:.120}", "parameters": task.parameters}
        for name, task in tasks.items()
    ]


def _reference(bundle: Bundle, languages: Languages) -> list[dict[str, Any]]:
    kinds = [(kind.example, kind.summary) for kind in KINDS if bundle.manifest.gdsf or kind is not UtilityPrompt]
    operators = ("+ - * / ** < > <= >=", "Multiply the things that you want at once. A comparison is 1 or 0.")
    functions = [(_call(name, function), inspect.getdoc(function) or "") for name, function in FUNCTIONS.items()]
    links = dict.fromkeys([*bundle.robot.link_aliases, *bundle.parts.points, *bundle.kinematics.link_names])
    names = [("<link>", ", ".join(links)), ("<joint>", ", ".join(bundle.robot.joint_names))]
    if outcomes := languages.utilities.quantities:
        names.append((", ".join(outcomes), "The outcomes that a utility is written in: averages over the near future."))
    return [
        _section("Kinds of prompt", kinds, examples=True),
        _section("Functions", [operators, *functions]),
        _section("Quantities", DESCRIPTIONS.items()),
        _section("Names", names),
    ]


def _section(title: str, rows: Iterable[tuple[str, str]], examples: bool = False) -> dict[str, Any]:
    """With `examples`, each row starts with a whole prompt."""
    return {"title": title, "rows": list(rows), "examples": examples}


def _call(name: str, function: Callable[..., Any]) -> str:
    parameters = inspect.signature(function).parameters.values()
    return f"{name}({', '.join(str(parameter.replace(annotation=parameter.empty)) for parameter in parameters)})"
