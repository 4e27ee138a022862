"""A recipe's recorded motions."""

from pathlib import Path

from bfm_ros.errors import ConfigError
from bfm_ros.prompts.clip_file import read_clip
from bfm_ros.robot.state import States
from bfm_ros.robot.track import Track
from bfm_ros.train.recipe import Clips
from bfm_ros.train.robot import Robot


def find_clips(clips: Clips, names: tuple[str, ...]) -> list[Path]:
    """The file of each of `names`. Raises `ConfigError`, which says where to get them, if any is missing."""
    files = {path.name.removesuffix(".gz"): path for path in sorted(clips.folder.rglob("*.csv*"))}
    if missing := [name for name in names if f"{name}.csv" not in files]:
        raise ConfigError(
            f"{clips.folder} lacks {len(missing)} of the recipe's clips, such as {missing[0]}.csv. Put them there, or "
            f"name their folder with --clips. They are: {clips.source.strip()}"
        )
    return [files[f"{name}.csv"] for name in names]


def load_clip(path: Path, fps: float, robot: Robot) -> States:
    """A state for each control step, as the model will be given the clip. Raises `ConfigError` for a bad file."""
    frames = read_clip(path, fps, robot.model)
    if frames.joint_names != robot.spec.joint_names:
        raise ConfigError(f"{path} is a clip of another robot")
    return Track(robot.kinematics, frames.times, frames.qpos).states(robot.dt)
