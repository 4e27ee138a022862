"""The schema of a recipe: all that training knows of a robot. docs/robots.md explains each section.

Keys that name joints or quantities may be shell patterns such as `*_knee_joint`, and the first that matches counts.
"""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from bfm_ros.errors import ConfigError, suggest
from bfm_ros.files import read_yaml, share_dir
from bfm_ros.model.bundle import means_shipped_model
from bfm_ros.model.manifest import GoalMethod, InferenceDefaults, NamedTask, RewardMethod
from bfm_ros.prompts.library import UserTask, read_tasks
from bfm_ros.robot.spec import Record, RobotSpec

T = TypeVar("T")

RECIPE_FILE = "recipe.yaml"


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("a range is [low, high], with the lower number first")
    return bounds


Range = Annotated[tuple[float, float], AfterValidator(_ordered)]
Name = Annotated[str, Field(pattern=r"^\w[\w-]*$")]  # which also names a file
Corner = tuple[float, float, float]  # m
Share = Annotated[float, Field(ge=0, le=1)]


class Action(Record):
    """How the network's output moves one joint."""

    scale: PositiveFloat = 0.3  # rad for an output of 1
    tipped_scale: PositiveFloat | None = None  # the same on its side or its back, where it must try wide movements
    slew: PositiveFloat = 1.5  # rad/s at which the posture under the action follows the task
    max_step: PositiveFloat = 0.5  # rad that the target may move in one tick


class Feature(Record):
    """One quantity's part of phi."""

    weight: PositiveFloat
    harmonics: Annotated[dict[PositiveInt, PositiveFloat], Field(min_length=1)] = {1: 0.55, 3: 0.45}  # their shares
    range: Range | None = None  # by default, for a joint's angle, a little more than its limits


class Gait(Record):
    """The actor's two clocks, and the footfalls that training pays for. A pair is for a walk and for a run."""

    feet: dict[str, Share]  # the phase at which each foot leaves the floor
    period: tuple[PositiveFloat, PositiveFloat] = (0.5, 0.4)  # s
    swing: tuple[Share, Share] = (0.45, 0.55)  # the part of a period in the air
    run_speeds: Range = (1.0, 1.35)  # m/s forward over which the walk becomes the run
    lift: PositiveFloat = 0.06  # m
    bounce_period: PositiveFloat = 0.8  # s, for movements that are the same on both sides


class Clips(Record):
    """Recorded motions, each in a file NAME.csv or NAME.csv.gz anywhere under `folder`, as docs/clips.md has them."""

    source: str  # where to get them, and whom to credit
    folder: Path
    fps: PositiveFloat
    train: tuple[str, ...]
    validation: tuple[str, ...] = ()
    share: PositiveFloat = 0.6  # of the episodes that follow a motion, beside the lessons' shares


class Lesson(Record):
    """Rollouts of the teacher, which is sent from one state of its buffer to another."""

    states: str  # an expression of the task language: each state's chance
    steps: PositiveInt  # control steps of all robots together
    allow_floor: bool = False
    noise: NonNegativeFloat = 0.045  # rad on the legs' targets, at most
    push: NonNegativeFloat = 0.45  # m/s, at most
    share: NonNegativeFloat = 0.1  # of the episodes that follow a motion


class Teacher(Record):
    """A model of the same robot, whose rollouts give motions, held behaviours and actions to imitate."""

    model: str  # a shipped model's name, or a bundle's folder
    phase: NonNegativeInt | None = None  # where its memory has its gait's phase, which then follows our clock
    lessons: Annotated[dict[Name, Lesson], Field(min_length=1)]
    rises: NonNegativeInt = 0  # falls that it gets up from, so that it can then guide the robots that do
    postures: tuple[str, ...] = ()  # rewards that take it to the floor. With `rises`, it guides there and back too
    epochs: NonNegativeFloat = 12  # of imitation alone, before a new actor's PPO
    weight: NonNegativeFloat = 6  # of imitation in PPO's loss, at first
    until: PositiveInt = 100_000_000  # the step by which that has fallen to 0


class Move(Record):
    """Joints that move together, each by its factor times an amount that is drawn from a range, in rad.

    Factors are for the first side of `Recipe.mirror`, and mirrored for the other. `base.roll` and `base.pitch` count
    as joints.
    """

    joints: dict[str, float]
    hold: Range = (0, 0)  # from the default pose
    swing: Range = (0, 0)  # back and forth
    step: Range = (0, 0)  # at the top of each step of the joint's own leg
    chance: Share = 1


class Stance(Record):
    """Where the base and the feet are, in m and rad from the default pose. Inverse kinematics gives the legs' angles.

    A range that includes 0 gives 0 in a third of the draws, as a pattern's velocities do.
    """

    height: Range = (0, 0)  # of the base
    roll: Range = (0, 0)
    pitch: Range = (0, 0)
    bounce: Range = (0, 0)  # up and down from that height
    width: Range = (0, 0)  # each foot further out
    length: Range = (0, 0)  # the front feet ahead and the rear ones behind, or a biped's left foot and its right
    steps: bool = False  # whether the feet step, as the gait and the pattern's velocity have it
    raised: tuple[str, ...] = ()  # feet, one of which is held
    lift: Range = (0, 0)  # so much higher,
    forward: Range = (0, 0)
    outward: Range = (0, 0)


class Pattern(Record):
    """A family of behaviours that is posed, not simulated. It needs no data."""

    count: PositiveInt
    moves: tuple[Move, ...] = ()
    legs: Stance | None = None  # in place of the moves' angles for the legs and the base
    vx: Range = (0, 0)  # m/s
    vy: Range = (0, 0)  # m/s
    wz: Range = (0, 0)  # rad/s


class Vectors(Record):
    """How many of each kind of thing is drawn from the motions and behaviours."""

    falls: PositiveInt = 512  # states on the floor, to get up from
    tossed: Share = 0.3  # of those, that are dropped in any attitude; a robot with four legs would otherwise only sink
    righting: NonNegativeInt = 0  # rounds of the search for a way to turn over, which then guides those that get up
    recombined: NonNegativeInt = 4000  # behaviours with one's legs and another's upper body
    buffer: PositiveInt = 50_000  # states
    held: PositiveInt = 12_000  # the mean features of a behaviour
    goals: PositiveInt = 16_000  # the features of a pose with a velocity
    blends: NonNegativeInt = 1500  # of two goals that travel
    inferred: NonNegativeInt = 6000  # what `wr` gives for a random reward
    refined: NonNegativeInt = 1500  # what `bls@wr` gives for one
    awkward: NonNegativeInt = 0  # goals with any velocity and the legs in any pose, which no teacher shows

    @property
    def total(self) -> int:
        """How many task vectors there are."""
        return self.held + self.goals + self.blends + self.inferred + self.refined + self.awkward


class Costs(Record):
    """The weights of what is taken from the reward. `costs.py` defines each."""

    action_rate: NonNegativeFloat = 0.008
    torque: NonNegativeFloat = 0.025
    overload: NonNegativeFloat = 0.5
    limits: NonNegativeFloat = 1.2
    scuff: NonNegativeFloat = 0.05
    short_step: NonNegativeFloat = 2.4
    stamp: NonNegativeFloat = 0.25
    plunge: NonNegativeFloat = 1.5
    flail: NonNegativeFloat = 0.006
    crowding: NonNegativeFloat = 0
    hop: NonNegativeFloat = 0  # for having no foot on the floor, short of a run
    footfall: NonNegativeFloat = 0.35
    raised_foot: NonNegativeFloat = 0.35
    stance: NonNegativeFloat = 0
    bounce: NonNegativeFloat = 0.3
    drift: NonNegativeFloat = 0.7
    height: NonNegativeFloat = 0
    heading: NonNegativeFloat = 0.3
    pose: NonNegativeFloat = 4
    fallen: NonNegativeFloat = 0.6
    pace: NonNegativeFloat = 0.5
    failure: NonNegativeFloat = 0  # once. Without it, a robot whose costs outweigh its reward learns to fall


class Randomisation(Record):
    """How the simulated robots differ from the MJCF and from each other."""

    friction: Range = (0.4, 1.3)
    stiffness: Range = (0.88, 1.12)  # factors
    damping: Range = (0.8, 1.2)
    armature: Range = (0.7, 1.4)
    joint_damping: Range = (0, 0)  # N m s/rad, added to every joint of some robots
    centre_of_mass: NonNegativeFloat = 0.025  # m, of the heaviest link
    loads: dict[str, Range] = {}  # kg by link, on some robots
    # Only for the robots that get up. Boxes are by link, as two corners in its frame. Each robot has the link's own
    # shapes, or one of its boxes in their place: every link's first, or every link's second, and so on.
    shape: NonNegativeFloat = 0  # m by which each collision shape's size and place may be off, but for the feet's
    boxes: dict[str, tuple[tuple[Corner, Corner], ...]] = {}
    max_delay: NonNegativeFloat = 0.015  # s, and less than a control period
    joint_offset: NonNegativeFloat = 0.012  # rad
    imu_bias: NonNegativeFloat = 0.04  # rad
    push: NonNegativeFloat = 0.7  # m/s along each axis, at most


class Episodes(Record):
    """The robots' shares of the work. The rest hold one task vector after another."""

    track: Annotated[float, Field(ge=0, le=0.5)] = 0.25  # follow a motion, if there are any
    rise: Annotated[float, Field(ge=0, le=0.4)] = 0.08  # get up from a fall, or go to `teacher.postures`
    assist: Share = 0.7  # the most of its weight that a rope takes from a robot that gets up


class Ppo(Record):
    """The learner's settings."""

    steps: PositiveInt = 100_000_000  # control steps of all robots together
    robots: PositiveInt = 512  # on a CPU
    cuda_robots: PositiveInt = 8192
    layers: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (384, 256, 128)
    horizon: PositiveInt = 16  # steps of each robot between updates
    epochs: PositiveInt = 2
    batches: PositiveInt = 4
    gamma: Share = 0.985
    gae_lambda: Share = 0.93
    clip: PositiveFloat = 0.2
    kl: PositiveFloat = 0.04  # for each update; the learning rate follows it
    entropy: NonNegativeFloat = 0.001
    std: tuple[PositiveFloat, PositiveFloat] = (0.15, 0.35)  # the bounds of the actions' noise
    symmetry: NonNegativeFloat = 8  # the weight of acting alike in a mirror
    guide: NonNegativeFloat = 8  # the weight of the upper body's feedforward actions
    # Four more guides, each with its weight at first and the step by which that has fallen to 0.
    step_guide: tuple[NonNegativeFloat, PositiveInt] = (0, 1)  # the legs' kinematic steps; a new actor only stands
    skill_guide: tuple[NonNegativeFloat, PositiveInt] = (0, 1)  # to bounce, and to step into a new stance
    rise_guide: tuple[NonNegativeFloat, PositiveInt] = (10, 24_000_000)  # `teacher.rises` or `vectors.righting`
    balance_guide: tuple[NonNegativeFloat, PositiveInt] = (0, 1)  # a biped's way to stand on one leg
    cooling: Share = 0.15  # the last part of the run, in which the updates shrink


class Validation(Record):
    """What is scored as training goes, to choose the checkpoint that is exported. Nothing trains on it."""

    rewards: Annotated[dict[str, str], Field(min_length=1)]  # expressions by name
    seconds: PositiveFloat = 9
    settle: NonNegativeFloat = 5  # s before a reward counts
    clip_seconds: PositiveFloat = 20  # of each clip, at most
    falls: PositiveInt = 32
    rise_seconds: PositiveFloat = 12  # to get up from each
    trials: PositiveInt = 512  # of staying up through leaps of velocity and a shove
    every: PositiveInt = 1_000_000  # steps


class Utilities(Record):
    """The stage that fits GDSF to the actor that is exported."""

    # Expressions by name, beside vx, vy, wz, height and power. GDSF steers one that is a single feature of the upper
    # body, such as a hand's height. Any other follows from how the robot moves, as power does.
    outcomes: dict[Annotated[str, Field(pattern=r"^[a-z]\w*$")], str] = {}
    robots: PositiveInt = 64
    steps: Annotated[int, Field(ge=16)] = 300  # of GDSF, which are ten control steps each
    updates: Annotated[int, Field(ge=20)] = 3000


class Inference(InferenceDefaults):
    """The defaults are those that scored best with the harmonics, on both shipped recipes' validation rewards."""

    reward_method: RewardMethod = "wr"
    goal_method: GoalMethod = "b_g"
    ridge: PositiveFloat = 100


class ForwardBackward(Record):
    """Learned features for the bundle, in place of the harmonics that the actor was trained with."""

    size: Annotated[int, Field(ge=2)] = 64  # of z
    robots: PositiveInt = 256
    steps: Annotated[int, Field(ge=4)] = 500  # transitions of each robot, which are six control steps each
    updates: Annotated[int, Field(ge=20)] = 8000


class Recipe(Record):
    """A recipe's file. Its paths start from its own folder."""

    name: Name
    license: str
    robot: str | RobotSpec  # a model whose robot it is, or the robot as a manifest has it
    control_rate: PositiveFloat = 50  # Hz
    mirror: dict[str, str]  # each word of a name that means the left side, with the right's
    actions: dict[str, Action] = {"*": Action()}
    points: dict[str, Annotated[tuple[str, ...], Field(min_length=1)]] = {}  # each the mean of some links
    features: dict[str, Feature]
    forward_backward: ForwardBackward | None = None
    inference: Inference = Inference()
    upright: dict[str, Range]  # the quantities' bounds without `allow_floor`
    gait: Gait
    acceleration: PositiveFloat | None = None  # m/s^2 at which the exported policy takes up a new velocity
    cornering: PositiveFloat | None = None  # m/s^2 of forward speed times turning, to which a run is slowed
    swerving: PositiveFloat | None = None  # m/s^2 of sideways speed times turning to that side, likewise for a walk
    tasks: Path | dict[str, UserTask] = {}  # the bundle's named tasks, or a file of them
    suite: dict[str, str] = {}  # the rewards that `bfm eval` scores for the bundle. Training never sees them
    clips: Clips | None = None
    teacher: Teacher | None = None
    patterns: dict[str, Pattern] = {}
    vectors: Vectors = Vectors()
    costs: Costs = Costs()
    randomisation: Randomisation = Randomisation()
    episodes: Episodes = Episodes()
    ppo: Ppo = Ppo()
    validation: Validation
    utilities: Utilities | None = Utilities()  # without it, the model takes none
    checkpoint: Path | None = None  # that a new run starts from

    def named_tasks(self) -> dict[str, NamedTask]:
        """Raises `ConfigError` if their file cannot be read."""
        return read_tasks(self.tasks) if isinstance(self.tasks, Path) else dict(self.tasks)


def read_recipe(name: str | Path) -> Recipe:
    """The recipe in a file, in a folder's `recipe.yaml`, or shipped under that name, with its paths made absolute.

    Raises `ConfigError` if there is none, or if it breaks the schema.
    """
    path = _locate(Path(name).expanduser())
    recipe = read_yaml(path, Recipe)
    if not (recipe.teacher or recipe.patterns):
        raise ConfigError(f"{path} has no behaviours to learn: give it `patterns` or a `teacher`")
    if recipe.teacher and recipe.teacher.postures and not recipe.teacher.rises:
        raise ConfigError(f"{path}: teacher.postures needs teacher.rises")
    if recipe.validation.settle >= recipe.validation.seconds:
        raise ConfigError(f"{path}: validation.settle must be less than validation.seconds")

    def resolved(relative: str | Path) -> Path:
        return (path.parent / Path(relative).expanduser()).resolve()

    def model(name: str) -> str:
        return name if means_shipped_model(name, resolved(name)) else str(resolved(name))

    robot = recipe.robot
    return changed(
        recipe,
        robot=model(robot) if isinstance(robot, str) else changed(robot, mjcf=str(resolved(robot.mjcf))),
        tasks=resolved(recipe.tasks) if isinstance(recipe.tasks, Path) else recipe.tasks,
        checkpoint=recipe.checkpoint and resolved(recipe.checkpoint),
        clips=recipe.clips and changed(recipe.clips, folder=resolved(recipe.clips.folder)),
        teacher=recipe.teacher and changed(recipe.teacher, model=model(recipe.teacher.model)),
    )


def _locate(path: Path) -> Path:
    shipped = {file.parent.name: file for file in (share_dir() / "recipes").glob(f"*/{RECIPE_FILE}")}
    file = path / RECIPE_FILE if path.is_dir() else path
    if file.exists():
        return file
    if str(path) not in shipped:
        raise ConfigError(f"{path} is no recipe's file or folder, and no shipped recipe. {suggest(str(path), shipped)}")
    return shipped[str(path)]


R = TypeVar("R", bound=Record)


def changed(record: R, **fields: object) -> R:
    """A copy of `record` with other values for some fields."""
    return record.model_copy(update=fields)


def match(table: Mapping[str, T], names: Iterable[str], section: str) -> dict[str, T]:
    """For each of `names` that a key of `table` matches, the first such key's value.

    Raises `ConfigError`, naming the recipe's `section`, for a key that matches nothing.
    """
    names = list(names)
    found: dict[str, T] = {}
    for pattern, value in table.items():
        matches = [name for name in names if fnmatchcase(name, pattern)]
        if not matches:
            raise ConfigError(
                f"the recipe's {section} has '{pattern}', which matches nothing. {suggest(pattern, names)}"
            )
        found = dict.fromkeys(matches, value) | found
    return {name: found[name] for name in names if name in found}
