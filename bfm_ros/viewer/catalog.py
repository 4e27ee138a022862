"""What the page teaches: the named tasks, the joints, and a reference of the prompts' words."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from bfm_ros.errors import PromptError
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.manifest import NamedTask
from bfm_ros.prompts import kinds
from bfm_ros.prompts.functions import FUNCTIONS
from bfm_ros.prompts.kinds.hand import HandPrompt
from bfm_ros.prompts.language import Language
from bfm_ros.prompts.library import Languages
from bfm_ros.prompts.velocity import AXES, velocity_range
from bfm_ros.robot.quantities import DESCRIPTIONS, Quantities
from bfm_ros.viewer.requests import MAX_CLIP_BYTES

_SLOWEST_WALK = 0.2  # m/s; a model that never goes this fast can be neither driven nor sent to a place


def catalog(bundle: Bundle, languages: Languages) -> dict[str, Any]:
    """Of this model, with the user's own tasks, and only the `controls` and kinds of prompt that it serves."""
    quantities = Quantities(bundle.kinematics, bundle.buffer)
    top_speed = velocity_range({axis: quantities[axis] for axis in AXES})[1, 0]
    controls = {"walk": bool(top_speed >= _SLOWEST_WALK), "hold": bool(len(bundle.kinematics.upper_body))}
    examples = _examples(bundle, languages.rewards, controls)
    groups = [
        {"title": "Rewards", "prefix": "", "tasks": _tasks(languages.rewards.tasks)},
        {
            "title": "Utilities",
            "prefix": f"{kinds.UtilityPrompt.keyword}: ",
            "tasks": _tasks(languages.utilities.tasks),
        },
    ]
    return {
        "tasks": [group for group in groups if group["tasks"]],
        "joints": [joint.model_dump(include={"name", "lower", "upper", "default"}) for joint in bundle.robot.joints],
        "controls": controls | {"clips": bundle.manifest.abilities.follow_clips},
        "max_clip_bytes": MAX_CLIP_BYTES,
        "example": examples[kinds.RewardPrompt],
        "reference": _reference(bundle, languages, examples),
    }


def _tasks(tasks: Mapping[str, NamedTask]) -> list[dict[str, Any]]:
    """A task without a description shows its expression."""
    return [
        {"name": name, "doc": task.doc or f"{task.reward:.120}", "parameters": task.parameters}
        for name, task in tasks.items()
    ]


def _examples(bundle: Bundle, rewards: Language, controls: Mapping[str, bool]) -> dict[type[kinds.Prompt], str]:
    """For each kind that the model serves, its own example or, if that names what the robot lacks, a plain one."""
    served: dict[type[kinds.Prompt], bool] = {
        kinds.UtilityPrompt: bundle.manifest.gdsf is not None,
        kinds.VelocityPrompt: controls["walk"],
        kinds.PlacePrompt: controls["walk"],
        kinds.HoldPrompt: controls["hold"],
        **{kind: f"{kind.side}_palm" in bundle.parts.palms for kind in kinds.KINDS if issubclass(kind, HandPrompt)},
    }
    joint = bundle.robot.joints[max(bundle.kinematics.upper_body, default=0)]
    angle = round((joint.default + joint.upper) / 2, 2)
    reward = kinds.RewardPrompt(f"near({joint.name}.pos, {angle}, 0.1)")
    plain = (
        reward,
        kinds.HoldPrompt(reward),
        kinds.CheckPrompt(reward),
        kinds.GoalPrompt((joint.name,), (angle,)),
        kinds.MotionPrompt([joint.name], [1, 2], [[angle], [joint.default]]),
    )
    examples = {kind: kind.example for kind in kinds.KINDS if served.get(kind, True)}
    for prompt in plain:
        if type(prompt) in examples and not _fits(kinds.parse_prompt(prompt.example), bundle, rewards):
            examples[type(prompt)] = prompt.text
    return examples


def _fits(prompt: kinds.Prompt, bundle: Bundle, rewards: Language) -> bool:
    """Whether the robot has every joint, task and quantity that the prompt names."""
    match prompt:
        case kinds.GoalPrompt() | kinds.MotionPrompt():
            return set(prompt.names) <= set(bundle.robot.joint_names)
        case kinds.WrapperPrompt(inner=kinds.Prompt() as inner):
            return _fits(inner, bundle, rewards)
    try:
        rewards.compile(prompt.body)
    except PromptError:
        return False
    return True


def _reference(
    bundle: Bundle, languages: Languages, examples: Mapping[type[kinds.Prompt], str]
) -> list[dict[str, Any]]:
    prompts = [(example, kind.summary) for kind, example in examples.items()]
    operators = ("+ - * / ** < > <= >=", "Multiply the things that you want at once. A comparison is 1 or 0.")
    functions = [(_call(name, function), inspect.getdoc(function) or "") for name, function in FUNCTIONS.items()]
    links = dict.fromkeys([*bundle.robot.link_aliases, *bundle.parts.points, *bundle.kinematics.link_names])
    names = [("<link>", ", ".join(links)), ("<joint>", ", ".join(bundle.robot.joint_names))]
    if outcomes := languages.utilities.quantities:
        names.append((", ".join(outcomes), "The outcomes that a utility is written in: averages over the near future."))
    return [
        _section("Kinds of prompt", prompts, examples=True),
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
