"""A rollout as a GIF or an MP4, rendered without a display."""

import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

import imageio.v3 as imageio
import mujoco
import numpy as np
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from bfm_ros.arrays import Array
from bfm_ros.errors import ConfigError
from bfm_ros.model.bundle import Bundle
from bfm_ros.robot.state import States
from bfm_ros.sim.plant import Plant

WIDTH, HEIGHT, FRAME_RATE = 480, 320, 12.5
_COLUMNS, _LINES = 52, 3  # of the caption


def write_video(path: Path, bundle: Bundle, scenes: Sequence[tuple[str, States]], mjcf: Path | None = None) -> None:
    """Each scene is a caption, and one robot's state at every control step."""
    stride = max(1, round(bundle.manifest.control_rate / FRAME_RATE))
    rate, frames = bundle.manifest.control_rate / stride, _render(Plant(bundle, mjcf=mjcf), scenes, stride)
    if path.suffix.lower() == ".gif":
        first, *rest = (frame.quantize(64, dither=Image.Dither.NONE) for frame in frames)
        first.save(path, save_all=True, append_images=rest, duration=1000 / rate, loop=0, optimize=True)
    else:
        imageio.imwrite(path, [np.asarray(frame) for frame in frames], plugin="FFMPEG", extension=".mp4", fps=rate)


def _render(plant: Plant, scenes: Sequence[tuple[str, States]], stride: int) -> Iterator[Image.Image]:
    model, data, camera = plant.model, mujoco.MjData(plant.model), mujoco.MjvCamera()
    model.vis.headlight.ambient[:], model.vis.headlight.diffuse[:] = 0.45, 0.6
    height = plant.states.base_pos[0, 2]
    camera.distance, camera.azimuth, camera.elevation = 2.9 * height, 150, -12
    try:
        renderer = mujoco.Renderer(model, HEIGHT, WIDTH)
    except (mujoco.FatalError, RuntimeError) as error:
        raise ConfigError(f"MuJoCo cannot render: {error}") from error
    with renderer:
        for caption, states in scenes:
            for row in range(0, len(states), stride):
                camera.lookat[:] = (*states.base_pos[row, :2], 0.87 * height)
                renderer.update_scene(plant.pose(data, states[row : row + 1]), camera)
                yield _captioned(renderer.render(), caption)


def _captioned(pixels: Array, caption: str) -> Image.Image:
    image, lines = Image.fromarray(pixels), textwrap.wrap(caption, _COLUMNS, max_lines=_LINES, placeholder=" ...")
    draw, font = ImageDraw.Draw(image), ImageFont.truetype(findfont("DejaVu Sans Mono"), 14)
    draw.rectangle((0, HEIGHT - 10 - 18 * len(lines), WIDTH, HEIGHT), fill=(24, 28, 36))
    draw.multiline_text((WIDTH / 2, HEIGHT - 6), "\n".join(lines), "white", font, anchor="md", align="center")
    return image
