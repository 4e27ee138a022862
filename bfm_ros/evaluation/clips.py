"""How well a model follows a folder of whole-body clips, and how safely it follows them as streams."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bfm_ros.errors import ConfigError
from bfm_ros.evaluation.incidents import Tally, Witness
from bfm_ros.prompts.clip_file import CLIP_SUFFIXES
from bfm_ros.prompts.kinds.clip import Clip, is_lost
from bfm_ros.prompts.kinds.motion import BASE, MotionPrompt
from bfm_ros.robot.place import place_of
from bfm_ros.robot.state import States
from bfm_ros.sim.engine import TaskEngine
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.sim.rollout import follow
from bfm_ros.tasking.session import Session

STRETCH = 5.0  # s after which the place is compared
STREAM_RATE = 30  # Hz

_AFTERWARDS = 3.0  # s


def score_clips(
    engine: TaskEngine, folder: Path, fps: float | None, seed: int, progress: Callable[[float], None], **options: Any
) -> dict[str, Any]:
    """Plays each clip once from standing, with no look-ahead. `options` are `ClosedLoop`'s.

    A clip is whole unless the robot `is_lost` at some step. The errors are over the steps up to there. Those of the
    place are of where the robot has gone in each `STRETCH`, in the frame in which it began that.
    """
    paths = _clips_in(folder)
    bundle = engine.bundle
    stretch = round(STRETCH * bundle.manifest.control_rate)
    clips = {}
    joint_errors = []
    misses = []  # m and rad
    for number, path in enumerate(paths):
        motion = engine.motion(path, fps)
        clip = motion.reference
        assert isinstance(clip, Clip)
        run = follow(bundle, ClosedLoop(bundle, [seed], **options), 0.0, motion)
        playing = (run.time >= clip.begins) & (run.time <= clip.begins + clip.track.duration)
        robot = run.states[playing]
        wanted = States(clip.track.at(run.time[playing] - clip.begins), robot.qvel)
        lost = np.flatnonzero(is_lost(bundle, robot, wanted) | run.fallen[playing])
        steps = lost[0] if lost.size else len(robot)
        whole = not lost.size and clip.played >= clip.track.duration
        if steps:
            joint_errors.append(np.abs(robot.joint_pos - wanted.joint_pos)[:steps].mean())
        for start in range(0, steps - stretch, stretch):
            went, should = (
                place_of(bundle.robot, states[start:]).to(place_of(bundle.robot, states[start + stretch :]))
                for states in (robot, wanted)
            )
            misses.append((math.dist(went[:2], should[:2]), abs(went.to(should).yaw)))
        clips[path.name] = "whole" if whole else f"lost at {steps / bundle.manifest.control_rate:.1f} s"
        progress((number + 1) / len(paths))
    result: dict[str, Any] = {
        "clips": clips,
        "whole": sum(text == "whole" for text in clips.values()),
        "of": len(paths),
    }
    if joint_errors:
        result["mean_joint_error_rad"] = float(np.mean(joint_errors))
    if misses:
        distance, angle = np.median(misses, axis=0).tolist()
        result |= {"median_place_error_m": distance, "median_heading_error_deg": math.degrees(angle)}
    return result


def stream_clips(
    engine: TaskEngine, folder: Path, fps: float | None, seed: int, progress: Callable[[float], None], **options: Any
) -> dict[str, Any]:
    """Sends each clip pose by pose, as a motion-capture suit would, under the look-ahead, and counts the incidents.

    A fall ends a clip. After each, the robot has `_AFTERWARDS` to come to a stand. `options` are `ClosedLoop`'s.
    """
    paths = _clips_in(folder)
    bundle = engine.bundle
    names = [*BASE, *bundle.robot.joint_names]
    tally = Tally()
    followed: list[bool] = []  # in each step of the clips
    for number, path in enumerate(paths):
        clip = engine.motion(path, fps).reference
        assert isinstance(clip, Clip)
        session = Session(engine, ClosedLoop(bundle, [seed], **options))
        witness = Witness(engine, session)
        sent = 0  # messages
        while session.time < clip.track.duration + _AFTERWARDS and not session.loop.fallen[0]:
            if session.time <= clip.track.duration:
                if sent <= session.time * STREAM_RATE:
                    session.send(MotionPrompt(names, [0], clip.track.at(np.array([session.time])).tolist()))
                    sent += 1
                followed.append(any(not job.objection for job in session.director.plan.jobs))
            witness.step()
        tally.add(path.name, witness)
        progress((number + 1) / len(paths))
    return {"clips": len(paths), "share_followed": float(np.mean(followed)), **tally.figures()}


def _clips_in(folder: Path) -> list[Path]:
    paths = sorted(path for path in folder.glob("*") if path.name.lower().endswith(CLIP_SUFFIXES))
    if not paths:
        raise ConfigError(f"{folder} has no file that ends in {', '.join(CLIP_SUFFIXES)}")
    return paths
