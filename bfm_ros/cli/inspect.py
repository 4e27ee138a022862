"""`bfm inspect`: what a bundle is, and the words that prompts can use with it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

from bfm_ros.cli.common import JsonOption, ModelOption, TasksFileOption, console, errors, show, show_table

if TYPE_CHECKING:
    from bfm_ros.model.bundle import Bundle
    from bfm_ros.prompts.library import Languages


def inspect(
    states: Annotated[Path | None, typer.Option(help="Write the buffer's states and quantities to this .npz.")] = None,
    model: ModelOption = None,
    tasks_file: TasksFileOption = None,
    as_json: JsonOption = False,
) -> None:
    """Describe a bundle and its vocabulary."""
    from bfm_ros.model.bundle import Bundle
    from bfm_ros.prompts.library import load_languages

    bundle = Bundle(model)
    languages = load_languages(bundle, tasks_file)
    if states:
        _write_states(bundle, states)
    if as_json:
        show(_info(bundle, languages), as_json)
    elif not states:
        _describe(bundle, languages)


def _write_states(bundle: "Bundle", path: Path) -> None:
    from bfm_ros.files import replacing
    from bfm_ros.model.manifest import BUFFER
    from bfm_ros.robot.quantities import Quantities

    buffer = bundle.buffer
    arrays: dict[str, Any] = {"ctrl": buffer.joint_pos}  # what the quantities take where the buffer has no targets
    with np.load(bundle.path / BUFFER) as stored:
        arrays |= {name: values.astype(np.float32) for name, values in stored.items()}
    arrays |= {"qpos": buffer.qpos, **Quantities(bundle.kinematics, buffer)}
    with replacing(path) as new, new.open("wb") as file:
        np.savez(file, joint_names=bundle.robot.joint_names, **arrays)
    errors.print(f"wrote {len(buffer):,} states to {path}")


def _info(bundle: "Bundle", languages: "Languages") -> dict[str, Any]:
    """`bundle.info()`, with the user's rewards and utilities among the bundle's own."""
    from bfm_ros.prompts.library import UserTask

    rewards, utilities = (
        {name: task.model_dump() for name, task in language.tasks.items() if isinstance(task, UserTask)}
        for language in languages
    )
    info = bundle.info()
    info["tasks"] |= rewards
    if info["gdsf"]:
        info["gdsf"]["utilities"] |= utilities
    return info


def _describe(bundle: "Bundle", languages: "Languages") -> None:
    from bfm_ros.prompts.functions import FUNCTIONS
    from bfm_ros.prompts.language import signature
    from bfm_ros.robot.quantities import Quantities

    info = bundle.info()
    show_table(
        (key, info[key]) for key in ("name", "model_id", "robot", "license", "control_rate", "z_dim", "buffer_size")
    )
    for title, language in zip(("named task", "named utility"), languages, strict=True):
        if language.tasks:
            console.print()
            show_table(((f"{name}{signature(task)}", task.doc) for name, task in language.tasks.items()), title, "")
    console.print()
    quantities = Quantities(bundle.kinematics, bundle.buffer)
    aliases = bundle.robot.link_aliases
    names = [name for name in quantities if name.split(".")[0] in ("base", *aliases) or name.endswith(".pos")]
    ranges = ((name, *np.quantile(quantities[name], [0.005, 0.995]).tolist()) for name in names)
    show_table(ranges, "quantity", "99 % lie from", "to")
    console.print(f"\nEach joint also has .vel, and these links have .x, .y and .z: {', '.join(info['links'])}")
    console.print(f"\nOutcomes, for utilities: {', '.join(languages.utilities.quantities) or 'none'}")
    console.print(f"\nFunctions: {', '.join(FUNCTIONS)}")
