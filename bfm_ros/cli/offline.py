"""The commands that infer and simulate one prompt without ROS: `infer` and `rollout`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from bfm_ros.cli.common import (
    DelayOption,
    DeviceOption,
    JsonOption,
    MethodOption,
    MjcfOption,
    ModelOption,
    SolverOption,
    TasksFileOption,
    as_device,
    open_engine,
    show,
)
from bfm_ros.cli.prompt import (
    ExpressionArgument,
    GoalOption,
    LabelsOption,
    MotionOption,
    PlaceOption,
    Prompt,
    UtilityOption,
    VelocityOption,
    read_prompt,
)

if TYPE_CHECKING:
    from bfm_ros.control.ledger import Job
    from bfm_ros.inference.engine import TaskEngine


def _job(engine: "TaskEngine", prompt: Prompt) -> "Job":
    from bfm_ros.control.streams import MotionStream, Place, PlaceStream

    makers: dict[str, Any] = {
        "reward": engine.reward,
        "goal": lambda *pose: engine.solve(engine.check_goal(*pose)),
        "labels": engine.labels,
        "utility": engine.utility,
        "cmd_vel": engine.velocity,
        "goal_pose": lambda *goal: PlaceStream(engine, Place(*goal), Place(0, 0, 0)),
        "motion": lambda *motion: MotionStream(engine, *motion),
    }
    return makers[prompt.kind](*prompt.arguments)


def infer(
    expression: ExpressionArgument = None,
    goal: GoalOption = None,
    labels: LabelsOption = None,
    cmd_vel: VelocityOption = None,
    model: ModelOption = None,
    method: MethodOption = None,
    solver: SolverOption = "fast",
    device: DeviceOption = "auto",
    tasks_file: TasksFileOption = None,
    as_json: JsonOption = False,
) -> None:
    """Infer a task vector. With --json, print it too."""
    prompt = read_prompt(reward=expression, goal=goal, labels=labels, cmd_vel=cmd_vel)
    engine = open_engine(model, method, solver, device, tasks_file)
    task: Any = _job(engine, prompt)
    result = {"model_id": engine.bundle.model_id, "provider": engine.provider, "method": task.method}
    show({**result, "inference_ms": task.seconds * 1000, "warning": task.warning, "z": task.z.tolist()}, as_json)


def rollout(
    expression: ExpressionArgument = None,
    goal: GoalOption = None,
    labels: LabelsOption = None,
    utility: UtilityOption = None,
    cmd_vel: VelocityOption = None,
    goal_pose: PlaceOption = None,
    motion: MotionOption = None,
    seconds: Annotated[float, typer.Option(help="How long to run.")] = 6.0,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    mjcf: MjcfOption = None,
    delay: DelayOption = 0.0,
    model: ModelOption = None,
    method: MethodOption = None,
    solver: SolverOption = "fast",
    device: DeviceOption = "auto",
    tasks_file: TasksFileOption = None,
    as_json: JsonOption = False,
) -> None:
    """Infer a task and run it in MuJoCo. Prints the mean of each quantity once the robot has settled."""
    from bfm_ros.control.streams import Stream
    from bfm_ros.sim import rollout as sim
    from bfm_ros.sim.loop import ClosedLoop
    from bfm_ros.sim.scoring import score, settled

    prompt = read_prompt(
        reward=expression,
        goal=goal,
        labels=labels,
        utility=utility,
        cmd_vel=cmd_vel,
        goal_pose=goal_pose,
        motion=motion,
    )
    engine = open_engine(model, method, solver, device, tasks_file)
    job, bundle, result = _job(engine, prompt), engine.bundle, dict[str, Any]()
    options: dict[str, Any] = {"device": as_device(device), "mjcf": mjcf, "delay": delay}
    if isinstance(job, Stream):
        task: Any = job.task
        run, end = sim.follow(bundle, ClosedLoop(bundle, [seed], **options), seconds, job)
        result["end"] = end.reason if end else "still running"
    else:
        task, (run,) = job, sim.rollout(bundle, [job], seconds=seconds, seeds=[seed], **options)

    names = ["base.vx", "base.vy", "base.wz", "base.z"]
    if prompt.kind == "reward":
        reward = engine.language.compile(*prompt.arguments)
        names, result["score"] = [*names, *reward.quantities], score(run, reward)
    elif prompt.kind == "goal":
        names += [engine.language.quantities[f"{name.lower()}.pos"] for name in prompt.arguments[0]]
    means = {name: run.quantities[name] for name in names} | {"power": run.power}
    result["means"] = {name: float(values[settled(run)].mean()) for name, values in means.items()}
    show({**result, "fell": bool(run.fallen[-1]), "method": task.method, "warning": task.warning}, as_json)
