"""`bfm eval`: the model's figures in MuJoCo."""

from collections.abc import Callable
from functools import partial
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
    open_engine,
    progress_bar,
    require_picture,
    show,
    show_table,
)
from bfm_ros.cli.conditions import (
    FrictionOption,
    HardwareTypeOption,
    ImuBiasOption,
    PayloadOption,
    PushOption,
    SlopeOption,
)
from bfm_ros.cli.methods import AnchorOption, ProposalsOption, TopOption, WeightOption
from bfm_ros.cli.prompt import FpsOption
from bfm_ros.errors import ConfigError

if TYPE_CHECKING:
    from bfm_ros.evaluation.comparison import Scores

_MEASURES = "What to measure; by default the core suite"
_COMPARING = "With --compare"
_CHECKED = (
    "prompts",
    "two_hands",
    "hand_steps",
    "hold",
    "hours",
    "mixtures",
    "streams",
)  # these measure what users get, and not zero-shot
_INFERRED = ("tasks", "whole_body", "goals", "balanced_goals", "prompts", "two_hands", "hand_steps")


def _trials(text: str) -> Any:
    return typer.Option(min=0, max=1000, metavar="N", help=text, show_default=False, rich_help_panel=_MEASURES)


def _switch(name: str, text: str) -> Any:
    return typer.Option(name, help=text, rich_help_panel=_MEASURES)


def evaluate(
    tasks: Annotated[Path | None, _switch("--tasks", "A suite of rewards, as config/suite.json.")] = None,
    whole_body: Annotated[bool, _switch("--whole-body", "The suite config/whole_body_suite.json.")] = False,
    goals: Annotated[int, _trials("Random goal poses: squats, with any upper body.")] = 0,
    balanced_goals: Annotated[int, _trials("Random goal poses on one foot, or in any stance.")] = 0,
    prompts: Annotated[int, _trials("Random hard prompts: is each done, or does it say not?")] = 0,
    two_hands: Annotated[int, _trials("Rewards that place both hands.")] = 0,
    hand_steps: Annotated[int, _trials("Lines along which a hand's target moves in ten steps of 1 cm.")] = 0,
    hand_goals: Annotated[int, _trials("Random poses for a palm; then a streamed circle, and pushes.")] = 0,
    hold: Annotated[str, _switch("--hold", "A hold, such as carry: how far do the hands stray on a walk?")] = "",
    velocities: Annotated[int, _trials("Random velocities.")] = 0,
    slow_velocities: Annotated[int, _trials("Runs at each of a set of velocities from 0.05 m/s and 0.1 rad/s.")] = 0,
    speeds: Annotated[int, _trials("Velocities straight ahead for 30 s, from 0.1 m/s to the fastest.")] = 0,
    blends: Annotated[int, _trials("Blends of the task vectors for 0.3 and 0.9 m/s.")] = 0,
    stances: Annotated[int, _trials("Seconds for which to hold a wide stance, a split one and a raised foot.")] = 0,
    places: Annotated[int, _trials("Random places to walk to.")] = 0,
    get_ups: Annotated[int, _trials("Random limp falls to get up from.")] = 0,
    floor_changes: Annotated[int, _trials("Changes of floor posture; 30 are all of them.")] = 0,
    jumps: Annotated[int, _trials("Robots that jump.")] = 0,
    drift: Annotated[int, _trials("Robots that stand on a slope, with a payload, and with a biased IMU.")] = 0,
    shoves: Annotated[int, _trials("Shoves while standing: of 0.8 m/s, or of --push.")] = 0,
    hours: Annotated[float, _trials("Robot-hours of random prompts, counting falls.")] = 0,
    mixtures: Annotated[float, _trials("Robot-hours of every kind of prompt at once, under the look-ahead.")] = 0,
    motions: Annotated[Path | None, _switch("--motions", "A folder of whole-body clips.")] = None,
    streams: Annotated[Path | None, _switch("--streams", "Such a folder, pose by pose, under the look-ahead.")] = None,
    fps: FpsOption = None,
    utilities: Annotated[bool, _switch("--utilities", "GDSF and its ablations.")] = False,
    compare: Annotated[bool, _switch("--compare", "All methods, on rewards and goals.")] = False,
    seeds: Annotated[int, typer.Option(min=2, max=100, help="How many seeds.", rich_help_panel=_COMPARING)] = 5,
    search: Annotated[
        int, typer.Option(min=0, max=100, help="Rounds of the search; 0 skips it.", rich_help_panel=_COMPARING)
    ] = 12,
    only: Annotated[str, typer.Option(help="Just these methods, between commas.", rich_help_panel=_COMPARING)] = "",
    plot: Annotated[Path | None, typer.Option(help="Plot the scores.", rich_help_panel=_COMPARING)] = None,
    rehearse: RehearseOption = False,
    keep_pose: Annotated[bool, typer.Option("--keep-pose", help="Rehearse as g1.launch.xml does.")] = False,
    adapt: AdaptOption = False,
    allow_floor: AllowFloorOption = True,
    seed: Annotated[int, typer.Option(min=0, help="Of whatever is random.")] = 0,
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
    """Measure the model in MuJoCo. Suites and goals are zero-shot: no check changes their task vectors."""
    from bfm_ros import TaskEngine
    from bfm_ros.evaluation import comparison, endurance, floor, hands, navigation, prompting, robustness, scoring
    from bfm_ros.evaluation.clips import score_clips, stream_clips
    from bfm_ros.evaluation.goals import score_balanced_goals, score_goals
    from bfm_ros.evaluation.mixtures import run_mixtures
    from bfm_ros.evaluation.utilities import score_utilities
    from bfm_ros.sim.conditions import Conditions

    counted: dict[str, tuple[int, Callable[..., dict[str, Any]]]] = {
        "goals": (goals, score_goals),
        "balanced_goals": (balanced_goals, score_balanced_goals),
        "prompts": (prompts, prompting.score_prompts),
        "two_hands": (two_hands, prompting.score_two_hands),
        "hand_steps": (hand_steps, prompting.score_hand_steps),
        "hand_goals": (hand_goals, hands.score_hands),
        "velocities": (velocities, navigation.score_velocities),
        "slow_velocities": (slow_velocities, navigation.score_slow_velocities),
        "speeds": (speeds, navigation.score_speeds),
        "blends": (blends, navigation.score_blends),
        "stances": (stances, robustness.score_stances),
        "places": (places, navigation.score_places),
        "get_ups": (get_ups, floor.score_get_ups),
        "floor_changes": (floor_changes, floor.score_floor_changes),
        "jumps": (jumps, floor.score_jumps),
        "drift": (drift, robustness.score_drift),
        "shoves": (shoves, robustness.score_shoves),
    }
    others = {"tasks": tasks and not compare, "whole_body": whole_body, "hours": hours, "utilities": utilities}
    others |= {"hold": bool(hold), "compare": compare, "mixtures": mixtures, "motions": motions, "streams": streams}
    measure = _only_one({name: count for name, (count, _) in counted.items()} | others)
    rehearse = rehearse or keep_pose
    if (rehearse or adapt) and measure not in _INFERRED:
        raise ConfigError(f"--rehearse, --keep-pose and --adapt go with a suite or with {_flags(*_INFERRED[2:])}")
    if (plot or only) and not compare:
        raise ConfigError("--plot and --only go with --compare")
    require_picture(plot, "--plot", *PLOTS)
    conditions = Conditions(push, payload, slope, friction, hardware_type, imu_bias)
    options: dict[str, Any] = {"device": as_device(device), "mjcf": mjcf, "delay": delay, "conditions": conditions}

    ways = {"rehearse": rehearse, "keep_pose": keep_pose, "adapt": adapt, "check": measure in _CHECKED}
    settings: dict[str, Any] = {"proposals": proposals, "weight": weight, "top": top, "anchor": anchor}
    engine = open_engine(model, method, solver, device, tasks_file, allow_floor=allow_floor, **ways, **settings)
    suite = scoring.whole_body_suite() if whole_body else scoring.read_suite(engine.bundle, tasks)
    result: Any
    with progress_bar("simulating") as progress:
        if compare:
            same: dict[str, Any] = {"method": method, "solver": solver, "tasks_file": tasks_file, **settings}
            make_engine = partial(TaskEngine, device=engine.device, allow_floor=allow_floor, **same)
            methods = only.lower().replace(",", " ").split() or comparison.METHODS
            result = comparison.compare_methods(
                engine, make_engine, suite if tasks else None, seeds, search, progress, methods, **options
            )
        elif hours:
            result = endurance.count_falls(engine, hours, seed, lambda done: progress(done / hours), **options)
        elif mixtures:
            result = run_mixtures(engine, mixtures, seed, lambda done: progress(done / mixtures), **options)
        elif motions:
            result = score_clips(engine, motions, fps, seed, progress, **options)
        elif streams:
            result = stream_clips(engine, streams, fps, seed, progress, **options)
        elif hold:
            result = hands.score_hold(engine, hold, seed, **options)
        elif utilities:
            result = score_utilities(engine, seed, **options)
        elif measure in counted:
            count, score = counted[measure]
            result = score(engine, count, seed, **options)
        else:
            result = scoring.score_suite(engine, suite, solve=engine.solve if rehearse or adapt else None, **options)

    if compare and not as_json:
        _show_comparison(result)
    else:
        show(result, as_json)
    if plot:
        from bfm_ros.cli.plots import plot_comparison

        plot_comparison(plot, result)


def _only_one(given: dict[str, Any]) -> str:
    chosen = [name for name, value in given.items() if value]
    if len(chosen) > 1:
        raise ConfigError(f"give only one of {_flags(*chosen)}")
    return chosen[0] if chosen else "tasks"


def _flags(*names: str) -> str:
    return ", ".join(f"--{name.replace('_', '-')}" for name in names)


def _show_comparison(scores: "Scores") -> None:
    from bfm_ros.evaluation.comparison import interval

    rows = [
        (trial, method, sum(values) / len(values), interval(values))
        for trial, methods in scores.items()
        for method, values in methods.items()
    ]
    show_table(rows, "tasks", "method", "mean", "95 % interval")
