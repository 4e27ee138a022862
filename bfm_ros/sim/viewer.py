"""The browser viewer."""

import copy
import threading
import time

import mujoco

from bfm_ros.errors import ConfigError
from bfm_ros.sim.plant import Plant

FRAME_RATE = 30.0


class Viewer:
    """Shows a plant's first robot. It draws on its own thread, and only while a browser is connected."""

    def __init__(self, plant: Plant, host: str, port: int) -> None:
        try:
            import viser
            from mjviser import ViserMujocoScene
        except ImportError as error:
            raise ConfigError(
                "the viewer needs this package's `viewer` extra; install it, or set viewer:=false"
            ) from error

        self._model, self._qpos = copy.copy(plant.model), plant.sim.bind("qpos")[0]
        self._server = viser.ViserServer(host=host, port=port, label="bfm_ros", verbose=False)
        self._server.initial_camera.position, self._server.initial_camera.look_at = (2.0, 1.3, 0.4), (0.0, 0.0, -0.05)
        self._scene = ViserMujocoScene(self._server, self._model, num_envs=1)
        self._scene.camera_tracking_enabled = True
        self.url = f"http://{host}:{self._server.get_port()}"
        self._open = True
        self._thread = threading.Thread(target=self._draw, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._open = False
        self._thread.join()
        self._server.stop()

    def _draw(self) -> None:
        data = mujoco.MjData(self._model)
        while self._open:
            if self._server.get_clients():
                data.qpos[:] = self._qpos
                mujoco.mj_kinematics(self._model, data)
                self._scene.update_from_mjdata(data)
            time.sleep(1 / FRAME_RATE)
