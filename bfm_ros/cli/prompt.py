"""Prompts as the command line gives them. A flag is another way to write a keyword of the text form."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bfm_ros.errors import ConfigError

if TYPE_CHECKING:
    from bfm_ros.prompts.kinds import Prompt

PromptArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="[PROMPT]",
        help="A reward, a named task, a saved task's file, or any prompt's text form, such as 'place: 2 1 0'.",
    ),
]
GoalOption = Annotated[list[str] | None, typer.Option("--goal", help="A goal pose: 'JOINT=RAD JOINT=RAD ...'.")]
LabelsOption = Annotated[Path | None, typer.Option("--labels", help="A .npy file with a reward for each buffer state.")]
UtilityOption = Annotated[str | None, typer.Option("--utility", help="A GDSF utility over vx, vy, wz, height, power.")]
VelocityOption = Annotated[str | None, typer.Option("--cmd-vel", help="A velocity: 'VX VY WZ', in m/s and rad/s.")]
PlaceOption = Annotated[str | None, typer.Option("--goal-pose", help="A place to walk to: 'X Y YAW', in m and rad.")]
MotionOption = Annotated[
    Path | None,
    typer.Option("--motion", help="A trajectory_msgs/JointTrajectory in YAML, or a clip: CSV, NPZ or a recording."),
]
FpsOption = Annotated[float | None, typer.Option("--fps", help="A clip's frames a second, if its file does not say.")]
SpeedOption = Annotated[float | None, typer.Option("--speed", help="Of a motion: 0.5 plays it half as fast.")]
LoopOption = Annotated[bool, typer.Option("--loop", help="Repeat a clip until it is stopped.")]
HoldOption = Annotated[
    str | None, typer.Option("--hold", help="A reward or 'goal: ...' for the upper body to keep, or '' to release it.")
]


def read_prompts(
    text: str | None,
    *,
    hold: str | None = None,
    goal: list[str] | None = None,
    labels: Path | None = None,
    utility: str | None = None,
    cmd_vel: str | None = None,
    goal_pose: str | None = None,
    motion: Path | None = None,
    fps: float | None = None,
    speed: float | None = None,
    loop: bool = False,
    model: Path | None = None,
) -> list["Prompt"]:
    """The prompts among a command's arguments, in the order to send them, so the main one is last.

    There is one, except that a hold may go with any other, and a motion with a velocity or a place. `model` is of
    the robot that a clip is for, if that is no shipped one.
    """
    from bfm_ros.model.bundle import Bundle
    from bfm_ros.prompts import kinds

    bodies = {"hold": hold, "goal": " ".join(goal) if goal else None, "utility": utility}
    bodies |= {"velocity": cmd_vel, "place": goal_pose}
    texts = [f"{keyword}: {body}" for keyword, body in bodies.items() if body is not None]
    if text is not None:
        texts.append(kinds.split_tag(text)[1])
    prompts = [kinds.parse_prompt(each, Path(), fps if each is texts[-1] and not motion else None) for each in texts]
    if labels:
        prompts.append(kinds.LabelsPrompt.load(labels))
    if motion:
        prompts.insert(hold is not None, kinds.MotionPrompt.load(motion, fps, Bundle(model) if model else None))
    if (speed is not None or loop) and kinds.MotionPrompt not in map(type, prompts):
        raise ConfigError("--speed and --loop go with a motion")
    prompts = [each.played(speed, loop) if isinstance(each, kinds.MotionPrompt) else each for each in prompts]

    others = [type(prompt) for prompt in prompts[hold is not None :]]
    walks_and_moves = others in ([kinds.MotionPrompt, kinds.VelocityPrompt], [kinds.MotionPrompt, kinds.PlacePrompt])
    if not prompts or (len(others) > 1 and not walks_and_moves):
        raise ConfigError(
            "give exactly one prompt: its text, or a flag such as --goal. "
            "Only --hold can go with another, and --motion with a velocity or a place"
        )
    return prompts


def in_frame(prompt: "Prompt", frame: str) -> "Prompt":
    """A place in the frame of `--frame`, unless it names its own. Any other prompt is left as it is."""
    from bfm_ros.prompts.kinds import PlacePrompt

    unnamed = isinstance(prompt, PlacePrompt) and prompt.frame == PlacePrompt.frame
    return replace(prompt, frame=frame) if isinstance(prompt, PlacePrompt) and unnamed else prompt
