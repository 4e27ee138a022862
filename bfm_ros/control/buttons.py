"""A joystick's buttons as the operator's requests."""

from collections.abc import Mapping, Sequence


class Buttons:
    """`layout` gives each action's button, or -1 for none."""

    def __init__(self, layout: Mapping[str, int]) -> None:
        self._layout, self._heard = layout, False
        self.held: set[str] = set()

    def update(self, buttons: Sequence[int]) -> list[str]:
        """The actions whose buttons have just gone down. A button that is down from the start has not."""
        held = [name for name, index in self._layout.items() if 0 <= index < len(buttons) and buttons[index]]
        pressed = [name for name in held if self._heard and name not in self.held]
        self.held, self._heard = set(held), True
        return pressed
