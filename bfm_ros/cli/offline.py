"""The commands that infer and simulate a prompt without ROS: `infer` and `rollout`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bfm_ros.cli.common import (
    PLOTS,
    AdaptOption,
    AllowFloorOption,
    DelayOption,
    DeviceOption,
    JsonOption,
    MethodOption,
    MjcfOption,
    ModelOption,
    RehearseOption,
    SolverOption,
    TasksFileOption,
    as_device,
    errors,
    open_engine,
    render_without_display,
    require_folder,
    require_picture,
    show,
)
from bfm_ros.cli.conditions import (
    FrictionOption,
    HardwareTypeOption,
    ImuBiasOption,
    PayloadOption,
    PushOption,
    SlopeOption,
)
from bfm_ros.cli.limits import MaxJointSpeedOption, MaxRadiusOption, MaxSpeedOption, MaxTurnOption
from bfm_ros.cli.methods import AnchorOption, ProposalsOption, TopOption, WeightOption
from bfm_ros.cli.prompt import (
    FpsOption,
    GoalOption,
    HoldOption,
    LabelsOption,
    LoopOption,
    MotionOption,
    PlaceOption,
    PromptArgument,
    SpeedOption,
    UtilityOption,
    VelocityOption,
    read_prompts,
)
from bfm_ros.cli.replay import RecordOption, check_record_path
from bfm_ros.errors import ConfigError, PromptError

if TYPE_CHECKING:
    from bfm_ros.prompts.kinds import Prompt
    from bfm_ros.sim.engine import TaskEngine
    from bfm_ros.sim.rollout import Rollout
    from bfm_ros.tasking.job import Job

SaveOption = Annotated[Path | None, typer.Option(help="Write the task to a .json file, for `send` and `rollout`.")]

_ALWAYS_SHOWN = ("base.vx", "base.vy", "base.wz", "base.z")


def infer(
    prompt: PromptArgument = None,
    goal: GoalOption = None,
    labels: LabelsOption = None,
    cmd_vel: VelocityOption = None,
    rehearse: RehearseOption = False,
    adapt: AdaptOption = False,
    allow_floor: AllowFloorOption = True,
    save: SaveOption = None,
    plot: Annotated[Path | None, typer.Option(help="Plot the true reward against the reconstructed one.")] = None,
    model: ModelOption = None,
    method: MethodOption = None,
    proposals: ProposalsOption = None,
    weight: WeightOption = None,
    top: TopOption = None,
    anchor: AnchorOption = None,
    solver: SolverOption = "fast",
    device: DeviceOption = "auto",
    tasks_file: TasksFileOption = None,
    as_json: JsonOption = False,
) -> None:
    """Infer a task vector. With --json, print it too."""
    from bfm_ros.prompts import kinds
    from bfm_ros.prompts.goal import Goal
    from bfm_ros.prompts.kinds.base import Context
    from bfm_ros.prompts.kinds.vector import SavedTask
    from bfm_ros.prompts.reward import Reward
    from bfm_ros.prompts.scene import Scene

    (wanted,) = read_prompts(prompt, goal=goal, labels=labels, cmd_vel=cmd_vel)
    if not isinstance(wanted, kinds.RewardPrompt | kinds.LabelsPrompt | kinds.GoalPrompt | kinds.VelocityPrompt):
        raise ConfigError(
            f"only a reward, labels, a goal or a velocity is one task vector, and this is a {wanted.keyword}"
        )
    require_picture(plot, "--plot", *PLOTS)
    if plot and not isinstance(wanted, kinds.RewardPrompt | kinds.LabelsPrompt):
        raise ConfigError("--plot needs a reward or labels")
    require_folder(save, "--save", *kinds.VectorPrompt.suffixes)

    settings: dict[str, Any] = {"proposals": proposals, "weight": weight, "top": top, "anchor": anchor}
    engine = open_engine(
        model, method, solver, device, tasks_file, rehearse=rehearse, adapt=adapt, allow_floor=allow_floor, **settings
    )
    if isinstance(wanted, kinds.VelocityPrompt):
        task = engine.velocity(*wanted.velocity)
    else:
        checked = wanted.resolve(Context(engine, Scene(), engine.bundle.robot.column("default")))
        assert isinstance(checked, Reward | Goal)
        task = engine.solve(engine.check_reach(checked))
        if plot and isinstance(checked, Reward):
            from bfm_ros.cli.plots import plot_reconstruction

            plot_reconstruction(plot, engine, checked, wanted.describe())

    result: dict[str, Any] = {"model_id": engine.bundle.model_id, "method": task.method}
    if task.predicted_score is not None:
        result["predicted_score"] = task.predicted_score
    result |= {"warning": task.warning, "z": task.z.tolist()}
    if save:
        SavedTask(task_format=1, prompt=wanted.describe(), **result).write(save)
    show({**result, "provider": engine.provider, "inference_ms": task.seconds * 1000}, as_json)


def rollout(
    context: typer.Context,
    prompt: PromptArgument = None,
    goal: GoalOption = None,
    labels: LabelsOption = None,
    utility: UtilityOption = None,
    cmd_vel: VelocityOption = None,
    goal_pose: PlaceOption = None,
    motion: MotionOption = None,
    fps: FpsOption = None,
    speed: SpeedOption = None,
    loop: LoopOption = False,
    hold: HoldOption = None,
    seconds: Annotated[float, typer.Option(help="How long to run. Without it, a longer prompt runs to its end.")] = 6.0,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    rehearse: RehearseOption = False,
    adapt: AdaptOption = False,
    allow_floor: AllowFloorOption = True,
    max_speed: MaxSpeedOption = math.inf,
    max_turn: MaxTurnOption = math.inf,
    max_radius: MaxRadiusOption = math.inf,
    max_joint_speed: MaxJointSpeedOption = math.inf,
    video: Annotated[Path | None, typer.Option(help="Write a .gif or an .mp4, captioned with the prompt.")] = None,
    record: RecordOption = None,
    mjcf: MjcfOption = None,
    delay: DelayOption = 0.0,
    push: PushOption = 0.0,
    payload: PayloadOption = 0.0,
    slope: SlopeOption = 0.0,
    friction: FrictionOption = None,
    hardware_type: HardwareTypeOption = None,
    imu_bias: ImuBiasOption = 0.0,
    model: ModelOption = None,
    method: MethodOption = None,
    proposals: ProposalsOption = None,
    weight: WeightOption = None,
    top: TopOption = None,
    anchor: AnchorOption = None,
    solver: SolverOption = "fast",
    device: DeviceOption = "auto",
    tasks_file: TasksFileOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a prompt in MuJoCo, and print the mean of each quantity once the robot has settled.

    Exits 1 if the prompt is refused, the robot falls, or the task fails.
    """
    require_picture(video, "--video", ".gif", ".mp4")
    check_record_path(record)
    if video:
        render_without_display()
    from bfm_ros.robot.limits import Limits
    from bfm_ros.sim.conditions import Conditions
    from bfm_ros.sim.loop import ClosedLoop
    from bfm_ros.sim.rollout import MAX_SECONDS
    from bfm_ros.tasking.session import Session
    from bfm_ros.tasking.status import TaskOutcome, TaskState

    conditions = Conditions(push, payload, slope, friction, hardware_type, imu_bias)
    limits = Limits(max_speed, max_turn, max_radius, max_joint_speed)
    prompts = read_prompts(
        prompt,
        hold=hold,
        goal=goal,
        labels=labels,
        utility=utility,
        cmd_vel=cmd_vel,
        goal_pose=goal_pose,
        motion=motion,
        fps=fps,
        speed=speed,
        loop=loop,
        model=model,
    )
    settings: dict[str, Any] = {"proposals": proposals, "weight": weight, "top": top, "anchor": anchor}
    engine = open_engine(
        model, method, solver, device, tasks_file, rehearse=rehearse, adapt=adapt, allow_floor=allow_floor, **settings
    )
    session = Session(engine, ClosedLoop(engine.bundle, [seed], as_device(device), mjcf, delay, conditions, limits))
    source = context.get_parameter_source("seconds")
    to_the_end = source is not None and source.name == "DEFAULT" and not loop
    jobs = []
    awaited = []  # those with an end of their own
    for each in prompts:
        sent = each.lasting(seconds + 1)
        if job := session.send(sent):
            jobs.append(job)
            awaited += [job] if to_the_end and each.ends_itself and sent is each else []
    for job in jobs:
        if job.state is TaskState.REFUSED:
            raise PromptError(job.reason)
        if job.state is TaskState.SUPERSEDED:
            raise PromptError(f"the {job.kind} cannot go with the other prompt, because it needs the legs too")
    settle_seconds = max((job.task.settle_seconds for job in session.director.plan.tasks if job.task), default=0.0)
    session.run(seconds)
    session.run(MAX_SECONDS, until=lambda: all(job.state.final for job in awaited))
    run = session.rollout()

    caption = "; ".join(each.describe() for each in prompts)
    if record:
        from bfm_ros.recording.simulated import save_rollout

        save_rollout(record, engine.bundle, run, [(0.0, caption)])
    if video:
        from bfm_ros.sim.video import write_video

        write_video(video, engine.bundle, [(caption, run.states)], mjcf, session.ghosts)

    fell = bool(run.fallen[-1])
    ending = {"distance_m": run.distance, "fell": fell, "fall_time_s": run.fall_time}
    show({**_measure(engine, prompts[-1], run, settle_seconds), **ending, **_verdict(jobs, prompts[-1])}, as_json)
    if session.time < settle_seconds and not fell:
        errors.print(f"note: the robot was still on its way; it needs about --seconds {settle_seconds + 1:.0f}")
    failures = [job.reason for job in jobs if job.outcome is TaskOutcome.FAILED]
    if fell or failures:
        errors.print(f"failed: {session.loop.faults[0].reason if fell else failures[0]}")
        raise typer.Exit(1)


def _measure(engine: "TaskEngine", prompt: "Prompt", run: "Rollout", settle_seconds: float) -> dict[str, Any]:
    """The reward's score and the means of the quantities that the prompt names, from when its rehearsal had settled."""
    from bfm_ros.evaluation.scoring import SETTLE, score, settled
    from bfm_ros.prompts.kinds import GoalPrompt, HoldPrompt, RewardPrompt

    result: dict[str, Any] = {}
    after = max(SETTLE, settle_seconds)
    names = list(_ALWAYS_SHOWN)
    match prompt.inner if isinstance(prompt, HoldPrompt) else prompt:
        case RewardPrompt(expression):
            reward = engine.language.compile(expression)
            names += reward.quantities
            result["score"] = score(run, reward, after)
        case GoalPrompt(joints):
            names += [engine.language.quantities[f"{joint.lower()}.pos"] for joint in joints]
    columns = {name: run.quantities[name] for name in names} | {"power": run.power}
    return result | {"means": {name: float(values[settled(run, after)].mean()) for name, values in columns.items()}}


def _verdict(jobs: list["Job"], prompt: "Prompt") -> dict[str, Any]:
    """What the last job's status would say, with the warnings of all."""
    if not jobs:  # a velocity of zero
        return {"method": "stand", "warning": ""}
    main = jobs[-1]
    values = main.values(main.received)
    shown = ["method", "predicted_score", "predicted_error", "achieved_score", "outcome"]
    result = {key: values[key] for key in shown if key in values}
    if main.state.final or prompt.ends_itself:
        result["end"] = main.reason if main.state.final else "still running"
    return result | {"warning": "; ".join(job.warning for job in jobs if job.warning)}
