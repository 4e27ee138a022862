"""A rollout as a GIF or an MP4, rendered without a display."""

import subprocess
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import imageio_ffmpeg
import mujoco
import numpy as np
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from bfm_ros.arrays import Array
from bfm_ros.errors import ConfigError
from bfm_ros.files import replacing
from bfm_ros.model.bundle import Bundle
from bfm_ros.robot.state import States
from bfm_ros.sim.plant import Plant

WIDTH = 480  # pixels
HEIGHT = 320
FRAME_RATE = 12.5  # Hz

_COLUMNS = 52  # of the caption
_LINES = 3
_LENGTH_AS_HEIGHT = 0.85  # what a long, low robot counts as, so that the camera sees all of it
_GHOST_COLOUR = (0.2, 0.55, 1.0, 0.45)
_GHOST_OFFSET = np.array([0.5, 0.87])  # in standing heights: to the right, as the camera sees it


def write_video(
    path: Path,
    bundle: Bundle,
    scenes: Sequence[tuple[str, States]],
    mjcf: Path | None = None,
    ghosts: Mapping[int, States] | None = None,
) -> None:
    """Writes a .gif or an .mp4, by the suffix of `path`. Raises `ConfigError`.

    Each scene is a caption, and one robot's state at every control step. `mjcf` is drawn in place of the bundle's.
    `ghosts` are states to draw faintly beside the robot, by their step, which counts on through the scenes.
    """
    stride = max(1, round(bundle.manifest.control_rate / FRAME_RATE))
    rate = bundle.manifest.control_rate / stride
    frames = _render(Plant(bundle, mjcf=mjcf), scenes, ghosts or {}, stride)
    with replacing(path) as new:
        write = _write_gif if path.suffix.lower() == ".gif" else _write_mp4
        write(new, frames, rate)


def _write_gif(path: Path, frames: Iterable[Image.Image], rate: float) -> None:
    first, *rest = (frame.quantize(64, dither=Image.Dither.NONE) for frame in frames)
    first.save(path, save_all=True, append_images=rest, duration=1000 / rate, loop=0, optimize=True)


def _write_mp4(path: Path, frames: Iterable[Image.Image], rate: float) -> None:
    """Runs ffmpeg itself, because imageio's writer ignores its failures."""
    source = f"-f rawvideo -pix_fmt rgb24 -s {WIDTH}x{HEIGHT} -r {rate} -i -"
    encoding = "-vcodec libx264 -pix_fmt yuv420p -crf 25 -f mp4"
    command = [imageio_ffmpeg.get_ffmpeg_exe(), *f"-v error {source} {encoding}".split(), f"file:{path}"]
    result = subprocess.run(command, input=b"".join(frame.tobytes() for frame in frames), capture_output=True)
    if result.returncode or result.stderr:  # some versions exit 0 after a failed write
        cause = result.stderr.decode(errors="replace").strip().rpartition(": ")[2]
        raise OSError(cause or f"ffmpeg ended with status {result.returncode}")


def _render(
    plant: Plant, scenes: Sequence[tuple[str, States]], ghosts: Mapping[int, States], stride: int
) -> Iterator[Image.Image]:
    model = plant.model
    data = mujoco.MjData(model)
    model.vis.headlight.ambient[:] = 0.45
    model.vis.headlight.diffuse[:] = 0.6
    height = plant.states.base_pos[0, 2]
    camera = mujoco.MjvCamera()
    length = np.ptp(plant.pose(data, plant.states[:1]).xpos[1:, :2], axis=0).max()
    camera.distance = 2.9 * max(height, _LENGTH_AS_HEIGHT * length)
    camera.azimuth = 150
    camera.elevation = -12
    try:
        renderer = mujoco.Renderer(model, HEIGHT, WIDTH)
    except (mujoco.FatalError, RuntimeError) as error:
        raise ConfigError(f"MuJoCo cannot render: {error}") from error
    first = 0  # the step that a scene starts with
    with renderer:
        for caption, states in scenes:
            for row in range(0, len(states), stride):
                camera.lookat[:] = (*states.base_pos[row, :2], 0.47 * height + 0.4 * states.base_pos[row, 2])
                renderer.update_scene(plant.pose(data, states[row : row + 1]), camera)
                if ghost := ghosts.get(first + row):
                    beside = States(ghost.qpos.copy(), ghost.qvel)
                    beside.base_pos[0, :2] += height * _GHOST_OFFSET
                    _add_ghost(renderer.scene, model, plant.pose(data, beside))
                yield _captioned(renderer.render(), caption)
            first += len(states)


def _add_ghost(scene: mujoco.MjvScene, model: mujoco.MjModel, data: mujoco.MjData) -> None:
    before = scene.ngeom
    mujoco.mjv_addGeoms(model, data, mujoco.MjvOption(), mujoco.MjvPerturb(), mujoco.mjtCatBit.mjCAT_DYNAMIC, scene)
    for geom in scene.geoms[before : scene.ngeom]:
        geom.rgba = _GHOST_COLOUR


def _captioned(pixels: Array, caption: str) -> Image.Image:
    image = Image.fromarray(pixels)
    lines = textwrap.wrap(caption, _COLUMNS, max_lines=_LINES, placeholder=" ...")
    draw = ImageDraw.Draw(image)
    font = ImageFont.truetype(findfont("DejaVu Sans Mono"), 14)
    draw.rectangle((0, HEIGHT - 10 - 18 * len(lines), WIDTH, HEIGHT), fill=(24, 28, 36))
    draw.multiline_text((WIDTH / 2, HEIGHT - 6), "\n".join(lines), "white", font, anchor="md", align="center")
    return image
