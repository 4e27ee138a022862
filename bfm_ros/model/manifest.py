"""The schema of a bundle's `manifest.json`."""

from typing import Annotated, Any, Final, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from bfm_ros.robot.spec import Record, RobotSpec

FORMAT_VERSION: Final = 3  # `migration.py` opens the older ones

MANIFEST = "manifest.json"
BUFFER = "buffer.npz"
PROBES = "probes.npz"
OUTCOMES = "outcomes.npy"
SUITE = "suite.json"

FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]  # inside the bundle's own folder
RewardMethod = Literal["ols", "wr", "psi_g", "b_r", "bls@ols", "bls@wr", "bls@psi_g", "bls@b_r"]
GoalMethod = Literal["b_g", "bls@b_g"]


class NamedTask(Record):
    """An expression with parameters.

    A number is a parameter's default. A list holds the words that a parameter may be, with the default first; the
    chosen word replaces `{parameter}` in the expression.
    """

    reward: str
    parameters: dict[str, float | Annotated[list[Annotated[str, Field(pattern=r"^\w+$")]], Field(min_length=1)]] = {}
    doc: str = ""


class Graphs(Record):
    """The ONNX file that has each role, with its inputs -> outputs."""

    encoder: FileName  # state fields -> features
    policy: FileName  # state fields, context, memory -> targets, next_memory
    task: FileName | None = None  # z, and perhaps allow_floor -> context; without this graph the context is z
    outcome: FileName | None = None  # state fields, memory -> mean, std
    outcome_policy: FileName | None = None  # as the policy, with an outcome as the context, and perhaps held
    reach: FileName | None = None  # state fields, memory, outcomes (batch, n, outcome) -> mean, std


class Gdsf(Record):
    """What goes with the last three graphs, and with `OUTCOMES`, a sample of sustainable outcomes."""

    outcomes: tuple[str, ...]
    costs: tuple[str, ...]  # the outcomes that follow from the others, such as power
    rest: tuple[float, ...]  # the outcomes of standing
    gamma: Annotated[float, Field(gt=0, lt=1)]  # for each replan
    replan_ticks: PositiveInt
    envelope: PositiveFloat  # k, in standard deviations
    utilities: dict[str, NamedTask]
    expressions: dict[str, str] = {}  # in the task language, of each outcome but the velocities, `height` and `power`


class Abilities(Record):
    """What a model can do beyond rewards and goals. It takes utilities if it has `gdsf`, and see `IntentIndices`."""

    get_up: bool = False  # after a fall
    follow_clips: bool = False  # motions of the whole body, with the base's
    keep_to_feet: bool = False  # without `allow_floor` it stays off the floor, and neither runs nor jumps


class InferenceDefaults(Record):
    """How to infer for this model, unless the user says otherwise."""

    reward_method: RewardMethod = "bls@wr"
    goal_method: GoalMethod = "bls@b_g"
    proposals: bool = True  # whether states are proposed beside the buffer's; else a method runs as its paper has it
    ridge: PositiveFloat = 1e-6  # of least squares, as a part of the features' mean square


class IntentIndices(Record):
    """Where a policy tells the posture that it intends. Each is an index into its memory."""

    pitch: NonNegativeInt  # rad; the base's pitch that it intends now, positive forward
    drop: NonNegativeInt  # m; how far below the standing height it intends the base
    settling: NonNegativeInt  # over 0 while it is on its way to the behaviour that the context asks for
    rising: NonNegativeInt  # the caller sets it to 1 to get up, and the policy sets it to 0 once it stands


class Manifest(Record):
    """All of a bundle that is neither a graph nor an array."""

    format_version: Literal[3]
    name: str
    license: str
    provenance: dict[str, Any]  # how the model was made
    earlier_ids: tuple[str, ...] = ()  # of models with the same features and buffer, whose saved tasks it takes
    control_rate: PositiveFloat  # Hz
    z_dim: PositiveInt
    z_norm: PositiveFloat
    memory_size: NonNegativeInt
    sparse_lambda: NonNegativeFloat  # BLS's trust weight for rewards that take two values
    tracking_window: PositiveInt | None = None  # control steps of a motion whose features are averaged
    abilities: Abilities = Abilities()
    inference: InferenceDefaults = InferenceDefaults()
    intent: IntentIndices | None = None
    robot: RobotSpec
    graphs: Graphs
    tasks: dict[str, NamedTask]
    gdsf: Gdsf | None = None
    stand: tuple[float, ...]  # the task vector that runs when no other does
    files: dict[FileName, str]  # the SHA-256 of every other file

    @model_validator(mode="after")
    def _consistent(self) -> "Manifest":
        if len(self.stand) != self.z_dim:
            raise ValueError(f"stand has {len(self.stand)} numbers, but z_dim is {self.z_dim}")
        if not self.robot.parts:
            raise ValueError("robot.parts is missing")
        if self.intent and max(self.intent.model_dump().values()) >= self.memory_size:
            raise ValueError(f"intent has an index past the memory_size of {self.memory_size}")
        needed = {self.robot.mjcf, BUFFER, PROBES, *self.graphs.model_dump(exclude_none=True).values()}
        if self.gdsf:
            if not (self.graphs.outcome and self.graphs.outcome_policy and self.graphs.reach):
                raise ValueError("gdsf needs the graphs outcome, outcome_policy and reach")
            if len(self.gdsf.rest) != len(self.gdsf.outcomes):
                raise ValueError("gdsf.rest needs one number for each outcome")
            needed.add(OUTCOMES)
        if missing := needed - self.files.keys():
            raise ValueError(f"files has no hash for {', '.join(sorted(missing))}")
        return self
