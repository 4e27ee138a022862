"""The limit on how fast prompts are taken, so that a flood cannot keep task_node from answering or from its lease."""

import math

RATE = 20  # prompts a second, besides the messages of streams
BURST = 120  # that may come at once
REFUSAL = f"prompts are coming too fast: the limit is {RATE} a second, after a burst of {BURST}"


class Throttle:
    """A token bucket."""

    def __init__(self) -> None:
        self.refused = 0  # prompts so far
        self._tokens = float(BURST)
        self._last = -math.inf  # s
        self._last_refusal = -math.inf  # s

    def is_flooded(self, now: float) -> bool:
        """Whether it has refused a prompt in the last second."""
        return now - self._last_refusal < 1

    def admits(self, now: float) -> bool:
        """Whether a prompt that arrives at `now`, in s on a steady clock, may be taken."""
        self._tokens = min(BURST, self._tokens + RATE * (now - self._last))
        self._last = now
        if self._tokens < 1:
            self.refused += 1
            self._last_refusal = now
            return False
        self._tokens -= 1
        return True
