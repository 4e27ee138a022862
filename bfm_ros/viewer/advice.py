"""What the page says about the robot: how it is, why, what to press next, and which buttons there are."""

from dataclasses import dataclass, field

from bfm_ros.control.faults import Source
from bfm_ros.control.modes import Mode
from bfm_ros.tasking.status import Level
from bfm_ros.viewer.requests import Action
from bfm_ros.viewer.status import Status
from bfm_ros.viewer.wording import in_page_terms

UNKNOWN = "unknown"

# Each button's label and hint, in the order in which they are shown.
BUTTONS = {
    Action.RELEASE_ESTOP: ("Release emergency stop", "The robot stays limp. Another sender's stop still holds."),
    Action.GET_UP: ("Get up", "The robot stands up by itself. Keep clear of it."),
    Action.CLEAR_FAULT: ("Clear fault", "The robot stays limp, and can then be armed."),
    Action.ARM: ("Arm", "The joints stiffen and move to the default pose. The robot does not balance yet."),
    Action.START: ("Start balancing", "The policy takes over."),
    Action.DAMP: ("Go limp", "Damps every joint."),
    Action.PUSH: ("Push the robot", "Shoves the simulated robot in a random direction."),
    Action.RESET_SIMULATION: ("Reset simulation", "Cancels the task, and stands the robot at the origin."),
}


@dataclass(frozen=True)
class Situation:
    """All that is known of the robot and its nodes at this moment."""

    policy: Status | None  # bfm/status, unless policy_node is silent
    has_task_node: bool
    has_state: bool  # joint states and the IMU are arriving
    simulated: bool = False  # sim_node is the driver
    starting: bool = False  # viewer_node has only just started, so the others may be loading
    holds_estop: bool = False  # by this viewer_node
    resetting: bool = False
    silent_nodes: tuple[str, ...] = ()  # any others that were heard once

    @property
    def mode(self) -> str:
        """policy_node's mode, if that can be believed. On a simulator's clock it stays `active` when that dies."""
        if not self.policy:
            return UNKNOWN
        mode = self.policy["mode"]
        return mode if self.has_state or mode in (Mode.DAMPING, Mode.FAULT) else UNKNOWN

    @property
    def can_prompt(self) -> bool:
        """Whether a prompt would run now. One that waited might start the robot when nobody expects it."""
        return self.mode == Mode.ACTIVE and self.has_task_node and not (self.resetting or self.holds_estop)


@dataclass(frozen=True)
class Advice:
    """`next` names the button to press, which is the first of `actions` if `suggests`."""

    level: Level
    headline: str
    reason: str = ""
    next: str = ""
    actions: list[Action] = field(default_factory=list)
    suggests: bool = True


def advise(situation: Situation) -> Advice:
    """The gravest thing that is true, and only the buttons that would be obeyed."""
    policy = situation.policy
    if not (policy and situation.has_state):
        return _advise_on_silence(situation)
    if situation.resetting:
        return Advice(Level.WARN, "Resetting the simulation…")

    reset = [Action.RESET_SIMULATION] if situation.simulated else []
    match situation.mode:
        case Mode.FAULT | Mode.DAMPING:
            return _advise_on_limp_robot(situation, policy, reset)
        case Mode.RAMPING:
            return Advice(Level.WARN, "Moving to the default pose…", actions=[Action.DAMP], suggests=False)
        case Mode.HOLDING:
            step = "Press Start balancing." if situation.simulated else "With its feet down, press Start balancing."
            return Advice(Level.WARN, "Stiff, and not balancing", next=step, actions=[Action.START, Action.DAMP])
        case Mode.RISING:
            return Advice(Level.WARN, "Getting up…", next="Keep clear. Only Emergency stop interrupts it.")

    actions = [Action.PUSH, *reset] if situation.simulated else []
    if not situation.has_task_node:
        silence = _advise_on_silence(situation)
        return Advice(silence.level, silence.headline, silence.reason, silence.next, actions, suggests=False)
    return Advice(Level.OK, "Balancing, and ready for a prompt", actions=actions, suggests=False)


def warnings(situation: Situation) -> list[str]:
    """What is amiss besides the advice's own subject."""
    found = [f"{name} does not answer" for name in situation.silent_nodes]
    if policy := situation.policy:
        found += [policy["warnings"]] if policy["warnings"] else []
        found += ["This is a dry run, so nothing goes to the motors"] if policy["dry_run"] == "True" else []
    if situation.mode not in (Mode.ACTIVE, UNKNOWN) and not (situation.has_task_node or situation.starting):
        found.append("task_node does not answer")
    return found


def _advise_on_silence(situation: Situation) -> Advice:
    if not situation.policy:
        missing = "policy_node"
        reason = "Without it nothing balances the robot, and the driver damps it."
    elif not situation.has_state:
        missing = "The driver"
        reason = "No joint states or IMU readings are arriving from the robot or the simulator."
    else:
        missing = "task_node"
        reason = "Without it the robot stands, and takes no prompt."
    release = [Action.RELEASE_ESTOP] if situation.holds_estop else []
    if situation.starting:
        return Advice(Level.WARN, f"{missing} is not up yet…", actions=release, suggests=False)
    step = "Read its log, and start it again."
    return Advice(Level.ERROR, f"{missing} does not answer", reason, step, release, suggests=False)


def _advise_on_limp_robot(situation: Situation, policy: Status, reset: list[Action]) -> Advice:
    faulted = situation.mode == Mode.FAULT
    blocked = policy["blocked"]
    steps = {}  # what to say of each button that would work, with the best first
    if situation.holds_estop:
        steps[Action.RELEASE_ESTOP] = "Release emergency stop once it is safe"
    elif policy["estop"]:
        steps[Action.RELEASE_ESTOP] = "Release emergency stop if its sender has let go or gone"
    else:
        if policy["can_get_up"] == "True":
            steps[Action.GET_UP] = "Get up"
        if not blocked and faulted:
            steps[Action.CLEAR_FAULT] = "Clear fault"
        elif not blocked:
            steps[Action.ARM] = "Arm" if situation.simulated else "Arm once the robot hangs on its gantry"
    steps |= dict.fromkeys(reset, "Reset simulation")

    reasons = [policy.message] if faulted else []
    if faulted and policy["source"] == Source.EMERGENCY_STOP and not (policy["estop"] or situation.holds_estop):
        reasons = ["the emergency stop is released. The fault remains until it is cleared"]
    if blocked and blocked not in policy.message * faulted:
        reasons.append(f"{'now' if faulted else 'it cannot be armed'}: {blocked}")
    step = f"Press {', or '.join(steps.values())}." if steps else _sentence(policy["remedy"])
    state = "fell, and is limp" if faulted and policy["source"] == Source.FALL else "is limp"
    return Advice(
        Level.ERROR if faulted else Level.WARN,
        f"Fault: the robot {state}" if faulted else f"The robot {state}",
        " ".join(map(_sentence, reasons)),
        step,
        list(steps),
    )


def _sentence(clause: str) -> str:
    """With a full stop, and a capital letter unless it starts with a name such as `joint_states`."""
    if not clause:
        return ""
    clause = in_page_terms(clause)
    first_word = clause.split()[0].rstrip(":,")
    start = clause[0].upper() if first_word.isalpha() else clause[0]
    return f"{start}{clause[1:].rstrip('.')}."
