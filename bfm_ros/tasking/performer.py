"""A simulated robot that a routine can be played on."""

import itertools
from dataclasses import dataclass

from bfm_ros.prompts.kinds import CancelPrompt, Prompt
from bfm_ros.sim.rollout import MAX_SECONDS
from bfm_ros.tasking.job import Job
from bfm_ros.tasking.session import Session

_MOMENT = 0.1  # s


@dataclass(frozen=True)
class _Sent:
    session: Session
    status: Job

    def cancel(self) -> None:
        self.session.send(CancelPrompt(), self.status.tag)


class SimulatedPerformer:
    """A `Performer` in simulated time."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._tags = (f"routine-{number}" for number in itertools.count())

    def send(self, prompt: Prompt) -> _Sent:
        """Inference takes no simulated time."""
        job = self._session.send(prompt, next(self._tags))
        assert job is not None  # a routine has no cancel and no zero velocity
        return _Sent(self._session, job)

    def pause(self) -> None:
        """Simulates a moment."""
        self._session.run(_MOMENT)

    def now(self) -> float:
        """Simulated s."""
        return round(self._session.time, 6)

    def interruption(self) -> str:
        """A fall, or the limit of a simulation's length."""
        loop = self._session.loop
        if loop.fallen[0]:
            return loop.faults[0].reason
        if self._session.time > MAX_SECONDS:
            return f"a simulation lasts at most {MAX_SECONDS:g} s"
        return ""
