"""`bfm run`: a routine, on the running robot or in MuJoCo."""

import contextlib
import json
import math
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bfm_ros.cli.common import (
    AllowFloorOption,
    DeviceOption,
    JsonOption,
    MjcfOption,
    ModelOption,
    TasksFileOption,
    as_device,
    console,
    open_engine,
    render_without_display,
    require_picture,
)
from bfm_ros.cli.limits import MaxJointSpeedOption, MaxRadiusOption, MaxSpeedOption, MaxTurnOption
from bfm_ros.cli.live import NamespaceOption, TimeoutOption, stay_on_this_host
from bfm_ros.cli.replay import RecordOption, check_record_path
from bfm_ros.errors import ConfigError

if TYPE_CHECKING:
    from bfm_ros.prompts.routine import Step
    from bfm_ros.tasking.player import Performer, StepResult
    from bfm_ros.tasking.session import Session

_LAST_SCENE = 1.0  # s that are simulated after the routine, to show how it left the robot


def run(
    routine: Annotated[Path, typer.Argument(help="A YAML list of prompts, such as config/routines/errand.yaml.")],
    check: Annotated[bool, typer.Option("--check", help="Only say whether every step would be accepted.")] = False,
    offline: Annotated[bool, typer.Option("--offline", help="Play it in MuJoCo, without ROS.")] = False,
    video: Annotated[Path | None, typer.Option(help="Write a .gif or an .mp4. Implies --offline.")] = None,
    record: RecordOption = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the offline simulation.")] = 0,
    allow_floor: AllowFloorOption = True,
    max_speed: MaxSpeedOption = math.inf,
    max_turn: MaxTurnOption = math.inf,
    max_radius: MaxRadiusOption = math.inf,
    max_joint_speed: MaxJointSpeedOption = math.inf,
    mjcf: MjcfOption = None,
    model: ModelOption = None,
    device: DeviceOption = "auto",
    tasks_file: TasksFileOption = None,
    namespace: NamespaceOption = "",
    timeout: TimeoutOption = 20.0,
    as_json: JsonOption = False,
) -> None:
    """Check every step of a routine, and then play it. Exits 1 if a step is refused or fails."""
    from bfm_ros.robot.limits import NO_LIMITS, Limits

    offline = offline or bool(video or record)
    limits = Limits(max_speed, max_turn, max_radius, max_joint_speed)
    if not offline and (limits != NO_LIMITS or not allow_floor):
        raise ConfigError("the limits and --no-allow-floor need --offline; a running robot has those of its launch")
    if not offline and (model or mjcf or tasks_file or seed or device != "auto"):
        raise ConfigError("--model, --mjcf, --tasks-file, --seed and --device need --offline; a robot has its own")
    if check and (video or record):
        raise ConfigError("--check plays nothing, so there is nothing for --video or --record")
    require_picture(video, "--video", ".gif", ".mp4")
    check_record_path(record)
    if video:
        render_without_display()
    from bfm_ros.prompts.routine import read_routine

    steps = read_routine(routine.expanduser())
    if offline:
        from bfm_ros.sim.loop import ClosedLoop
        from bfm_ros.tasking.performer import SimulatedPerformer
        from bfm_ros.tasking.session import Session

        engine = open_engine(model, None, "fast", device, tasks_file, allow_floor=allow_floor)
        session = Session(engine, ClosedLoop(engine.bundle, [seed], as_device(device), mjcf, limits=limits))
        results = _perform(steps, SimulatedPerformer(session), check, as_json)
        if video or record:
            session.run(_LAST_SCENE)
            _save(session, results, video, record, mjcf)
    else:
        stay_on_this_host()
        from bfm_ros.client.client import Client
        from bfm_ros.client.performer import LivePerformer

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # each must leave the robot standing
            signal.signal(number, signal.default_int_handler)
        with Client(namespace, timeout) as client:
            results = _perform(steps, LivePerformer(client), check, as_json)
    raise typer.Exit(int(not all(result.succeeded for result in results)))


def _perform(steps: list["Step"], performer: "Performer", only_check: bool, as_json: bool) -> list["StepResult"]:
    from bfm_ros.tasking.player import check_steps, play

    remarks = check_steps(steps, performer)
    if only_check:
        console.print(json.dumps(remarks) if as_json else "\n".join(remarks), soft_wrap=True)
        return []
    results = []
    with contextlib.closing(play(steps, performer)) as playing:
        for result in playing:
            results.append(result)
            console.print(json.dumps(_values(result)) if as_json else _line(result, len(steps)), soft_wrap=True)
    return results


def _values(result: "StepResult") -> dict[str, Any]:
    return {
        "step": result.step.number,
        "prompt": result.step.name,
        "succeeded": result.succeeded,
        "seconds": result.seconds,
        "achieved_score": result.score,
        "message": result.message,
    }


def _line(result: "StepResult", count: int) -> str:
    verdict = "done in" if result.succeeded else "FAILED after"
    score = "" if result.score is None else f", score {result.score:.2f}"
    remark = f" ({result.message})" if result.message else ""
    return f"{result.step.number}/{count} {result.step.name:.80}: {verdict} {result.seconds:.1f} s{score}{remark}"


def _save(
    session: "Session",
    results: list["StepResult"],
    video: Path | None,
    record: Path | None,
    mjcf: Path | None,
) -> None:
    bundle = session.loop.bundle
    rollout = session.rollout()
    if record:
        from bfm_ros.recording.simulated import save_rollout

        save_rollout(record, bundle, rollout, [(result.began, result.step.name) for result in results])
    if video:
        from bfm_ros.sim.video import write_video

        starts = [round(result.began * bundle.manifest.control_rate) for result in results]
        spans = zip(results, starts, [*starts[1:], None], strict=True)
        write_video(
            video,
            bundle,
            [(result.step.name, rollout.states[start:end]) for result, start, end in spans],
            mjcf,
            session.ghosts,
        )
