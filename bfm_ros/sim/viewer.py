"""The browser viewer's page. It knows nothing of ROS."""

import html
from collections import deque
from collections.abc import Callable, Mapping

import mujoco
import numpy as np
import viser
from mjviser import ViserMujocoScene

from bfm_ros.model.manifest import NamedTask

_HISTORY = 200  # points of the reward's plot
_ROW = 3  # named tasks in a row of buttons
_COLOURS = {"Emergency stop": "red", "Stop": "orange"}


class Viewer:
    """`send` takes a prompt, and `actions` has a function for each button. They are called on the server's threads."""

    def __init__(
        self,
        model: mujoco.MjModel,
        address: tuple[str, int],
        tasks: Mapping[str, NamedTask],
        send: Callable[[str], None],
        actions: Mapping[str, Callable[[], None]],
    ) -> None:
        self._server = server = viser.ViserServer(*address, label="bfm_ros", verbose=False)
        server.initial_camera.position, server.initial_camera.look_at = (1.7, 1.1, 0.3), (0.0, 0.0, -0.05)
        self._scene = ViserMujocoScene(server, model, num_envs=1)
        self._scene.camera_tracking_enabled = True
        self.url, gui = f"http://{address[0]}:{server.get_port()}", server.gui
        gui.configure_theme(control_layout="fixed", control_width="large", show_logo=False, show_share_button=False)

        with gui.add_form(None) as form:
            prompt = gui.add_text("Prompt", 'walk(vx=0.6) * raise_arm(side="left")', hint="A reward. Enter sends it.")
            gui.add_button("Send").on_click(lambda _: form.submit())
        form.on_submit(lambda _: send(prompt.value))

        def send_named(event: viser.GuiEvent[viser.GuiButtonGroupHandle]) -> None:
            prompt.value = event.target.value  # type: ignore[misc]
            send(event.target.value)

        def add_action(label: str, action: Callable[[], None]) -> viser.GuiButtonHandle:
            button = gui.add_button(label, color=_COLOURS.get(label, "gray"))  # type: ignore[arg-type]
            button.on_click(lambda _: action())
            return button

        names = [name for name, task in tasks.items() if task.doc] or list(tasks)
        for start in range(0, len(names), _ROW):
            gui.add_button_group("" if start else "Tasks", names[start : start + _ROW]).on_click(send_named)
        self.buttons = {label: add_action(label, action) for label, action in actions.items()}
        self._rewards: deque[tuple[float, float]] = deque(maxlen=_HISTORY)
        self._plot = gui.add_uplot(
            (np.zeros(0), np.zeros(0)),
            ({"label": "s"}, {"label": "reward", "stroke": "#2a6fdb", "width": 2}),
            scales={"x": {"time": False}},
            title="Reward",
            legend={"show": False},
            height=150,
        )
        self._facts = gui.add_html("", order=self.buttons[next(iter(actions))].order - 0.5)

    @property
    def watched(self) -> bool:
        return bool(self._server.get_clients())

    def draw(self, data: mujoco.MjData) -> None:
        self._scene.update_from_mjdata(data)

    def plot(self, time: float, reward: float) -> None:
        self._rewards.append((time, reward))
        self._plot.data = tuple(np.array(self._rewards).T)

    def tell(self, facts: Mapping[str, str]) -> None:
        """Shows each fact that is not empty, as text."""
        rows = "".join(
            f'<tr><td style="width:6.5em;vertical-align:top;opacity:.6">{name}</td>'
            f'<td id="bfm-{name.lower()}" style="overflow-wrap:anywhere">{html.escape(text[:600])}</td></tr>'
            for name, text in facts.items()
            if text
        )
        self._facts.content = f'<table style="margin:.3em .6em .6em;font-size:.85em">{rows}</table>'

    def close(self) -> None:
        self._server.stop()
