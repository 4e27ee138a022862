"""The schema of a bundle's `manifest.json`."""

from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from bfm_ros.robot.spec import Record, RobotSpec

FORMAT_VERSION = 1
BUFFER, PROBES, OUTCOMES, SUITE = "buffer.npz", "probes.npz", "outcomes.npy", "suite.json"

FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]  # inside the bundle's own folder


class NamedTask(Record):
    """An expression with parameters.

    A number is a parameter's default. A list holds the words that a parameter may be, with the default first; the
    chosen word replaces `{parameter}` in the expression.
    """

    reward: str
    parameters: dict[str, float | Annotated[list[Annotated[str, Field(pattern=r"^\w+$")]], Field(min_length=1)]] = {}
    doc: str = ""


class Graphs(Record):
    encoder: FileName  # state fields -> features
    policy: FileName  # state fields, context, memory -> targets, next_memory
    task: FileName | None = None  # z -> context, once for each task vector; without it the context is z
    outcome: FileName | None = None  # state fields, memory -> mean, std
    outcome_policy: FileName | None = None  # as the policy, with an outcome as the context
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


class Manifest(Record):
    format_version: int
    name: str
    license: str
    provenance: dict[str, Any]  # how the model was made
    control_rate: PositiveFloat  # Hz
    z_dim: PositiveInt
    z_norm: PositiveFloat
    memory_size: NonNegativeInt
    sparse_lambda: NonNegativeFloat  # BLS's trust weight for rewards that take two values
    tracking_window: PositiveInt | None = (
        None  # control steps of a motion whose features are averaged; see MotionStream
    )
    robot: RobotSpec
    graphs: Graphs
    tasks: dict[str, NamedTask]
    gdsf: Gdsf | None = None
    stand: tuple[float, ...]
    files: dict[FileName, str]  # the SHA-256 of every other file

    @model_validator(mode="after")
    def _consistent(self) -> "Manifest":
        if len(self.stand) != self.z_dim:
            raise ValueError(f"stand has {len(self.stand)} numbers, but z_dim is {self.z_dim}")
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
