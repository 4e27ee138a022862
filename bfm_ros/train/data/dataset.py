"""Everything that PPO draws on, put together from a recipe's sources. Each costly part is cached in the work folder."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from bfm_ros.model.bundle import Bundle, file_hash
from bfm_ros.train.actor import Actor
from bfm_ros.train.data.behaviours import from_rollouts, recombine, travel_of
from bfm_ros.train.data.cache import Cache, Stage, fingerprint
from bfm_ros.train.data.clips import find_clips, load_clip
from bfm_ros.train.data.examples import Examples, make_examples
from bfm_ros.train.data.falls import fall
from bfm_ros.train.data.frames import CYCLE, Frames
from bfm_ros.train.data.patterns import pose_pattern
from bfm_ros.train.data.righting import RIGHTED, search_righting
from bfm_ros.train.data.tasks import make_tasks
from bfm_ros.train.data.teacher import LessonRunner, Rollouts
from bfm_ros.train.data.ways import Ways, WayTasks, postures_of, record_ways, tasks_of
from bfm_ros.train.progress import Progress
from bfm_ros.train.recipe import Lesson, Recipe, Teacher
from bfm_ros.train.tensors import as_tensor, draw

MIN_MOTION = 40  # steps that must be left of a motion, for an episode to start in it

_MAX_LESSON_FRAMES = 40_000  # of motions, from one lesson
_TRAVEL_WEIGHT = 3  # in the buffer; behaviours that travel spread over many velocities, and the rest share one


@dataclass(frozen=True)
class Dataset:
    """With the mirror image of everything but the examples."""

    motions: Frames  # one after another
    steps_left: Tensor  # (motions' frames,), in each one's own motion
    start_chance: Tensor  # (motions' frames,)
    behaviours: Frames  # (behaviours, CYCLE)
    falls: Frames
    buffer: Frames  # the bundle's
    z: Tensor  # (tasks, size): the vectors to hold
    z_states: Frames  # for each, a state in which it is being done
    examples: Examples | None
    righting: Tensor | None  # (poses, joints): a way to turn over
    ways: Ways | None  # the teacher's
    way_tasks: WayTasks | None
    key: str  # which changes with all but the examples and the way to turn over


def build_dataset(recipe: Recipe, actor: Actor, folder: Path, seed: int) -> Generator[Progress, None, Dataset]:
    """Yields progress, and returns the dataset. Only what the recipe has changed since the last call is made again."""
    robot = actor.robot
    cache = Cache(folder, seed)
    clips = find_clips(recipe.clips, recipe.clips.train) if recipe.clips else []
    physics = fingerprint(robot.spec.joints, file_hash(robot.mjcf), recipe.control_rate, recipe.gait)

    lessons: list[tuple[Lesson, Rollouts]] = []
    keys = []
    if teacher := recipe.teacher:
        bundle = Bundle(teacher.model)
        graphs = [file_hash(bundle.path / name) for name in (bundle.manifest.graphs.policy, "buffer.npz")]
        for name, lesson in teacher.lessons.items():
            key = fingerprint(physics, graphs, teacher.phase, lesson.model_dump(exclude={"share"}))
            saved = yield from cache.get(f"lesson-{name}", key, _teach(name, teacher, lesson, recipe, actor))
            keys.append((key, lesson.share))
            if len(saved["segments"]):
                lessons.append((lesson, Rollouts(**saved)))

    sections = recipe.model_dump(
        include={"mirror", "points", "features", "upright", "patterns", "vectors", "cornering", "swerving"}
    )
    sources = (keys, [file_hash(path) for path in clips], recipe.clips and (recipe.clips.fps, recipe.clips.share))
    key = fingerprint(physics, sections, sources)
    saved = yield from cache.get("dataset", key, _assemble(recipe, actor, lessons, clips))

    examples = None
    if lessons:
        seen = fingerprint(key, recipe.actions, actor.columns.names)
        examples = Examples(**(yield from cache.get("examples", seen, _examples(actor, lessons))))
    names = ("motions", "behaviours", "falls", "buffer", "z_states")
    parts: dict[str, Any] = saved | {name: Frames(saved[name], len(robot.joints)) for name in names}
    righting = None
    if recipe.vectors.righting:
        search = search_righting(recipe, actor, parts["falls"])
        found = yield from cache.get("righting", fingerprint(key, recipe.randomisation, RIGHTED), search)
        righting = found["table"] if found["score"] >= RIGHTED else None  # a failed way would only hold PPO back
    ways = way_tasks = None
    if teacher and teacher.rises:
        key = fingerprint(key, teacher.rises, teacher.postures)
        falls = parts["falls"][-teacher.rises :]  # validation has the first
        ways = Ways(**(yield from cache.get("ways", key, _ways(bundle, falls, teacher.postures))))
        way_tasks = tasks_of(ways, actor, parts["buffer"])
        parts["buffer"] = Frames.join([parts["buffer"], postures_of(ways, actor)[0]])
    key = fingerprint(key, seed)
    return Dataset(**parts, examples=examples, righting=righting, ways=ways, way_tasks=way_tasks, key=key)


def _teach(name: str, teacher: Teacher, lesson: Lesson, recipe: Recipe, actor: Actor) -> Stage:
    runner = LessonRunner(teacher, lesson, actor, recipe.randomisation)
    for done in runner.run():
        yield Progress(f"lesson {name}", done, runner.steps)
    return runner.rollouts()._asdict()


def _ways(teacher: Bundle, falls: Frames, postures: tuple[str, ...]) -> Stage:
    ways = record_ways(teacher, falls, postures)
    yield Progress("ways", 1, 1)
    return ways._asdict()


def _examples(actor: Actor, lessons: list[tuple[Lesson, Rollouts]]) -> Stage:
    parts = []
    for _, rollouts in lessons:
        parts.append(make_examples(rollouts, actor))
        yield Progress("examples", len(parts), len(lessons))
    return Examples(*map(torch.cat, zip(*parts, strict=True)))._asdict()


def _assemble(recipe: Recipe, actor: Actor, lessons: list[tuple[Lesson, Rollouts]], clips: list[Path]) -> Stage:
    reader = actor.features.quantities
    counts = recipe.vectors
    held = [from_rollouts(rollouts, actor) for _, rollouts in lessons]
    held += [pose_pattern(name, pattern, actor) for name, pattern in recipe.patterns.items()]
    behaviours = Frames.join(held).with_mirrored(reader)
    behaviours = Frames.join([behaviours, recombine(behaviours, actor, counts.recombined).with_mirrored(reader)])
    yield Progress("behaviours", 1, 1)

    sources = [(lesson.share, list(_calm_motions(rollouts, actor))) for lesson, rollouts in lessons]
    if recipe.clips:
        states = (load_clip(path, recipe.clips.fps, actor.robot) for path in clips)
        recorded = [Frames.measure(reader, as_tensor(clip.qpos), as_tensor(clip.qvel)) for clip in states]
        sources.append((recipe.clips.share, recorded))
    motions, steps_left, start_chance = _join_motions(sources, behaviours.flat()[:0])
    motions = motions.with_mirrored(reader)
    start_chance = start_chance.repeat(2)
    yield Progress("motions", 1, 1)

    # No frame of a motion is in the buffer. Prompts would be answered with moments of a kick, which cannot be held.
    chances = 1 + (_TRAVEL_WEIGHT - 1) * travel_of(behaviours).any(1)
    buffer = behaviours.flat()[draw(chances.repeat_interleave(CYCLE), counts.buffer)]

    vectors = []
    z_states = []
    for z, states_of_z in make_tasks(recipe, actor, behaviours, buffer):
        vectors.append(z)
        z_states.append(states_of_z)
        yield Progress("task vectors", sum(map(len, vectors)), counts.total)
    return {
        "motions": motions.data,
        "steps_left": steps_left.repeat(2),
        "start_chance": start_chance,
        "behaviours": behaviours.data,
        "falls": fall(reader, recipe).with_mirrored(reader).data,
        "buffer": buffer.data,
        "z": torch.cat(vectors),
        "z_states": Frames.join(z_states).data,
    }


def _calm_motions(rollouts: Rollouts, actor: Actor) -> Iterator[Frames]:
    calm = rollouts.segments[rollouts.segments[:, 3] > 0]
    for robot, first, end, _ in calm[(calm[:, 2] - calm[:, 1]).cumsum(0) <= _MAX_LESSON_FRAMES].tolist():
        columns = (values[first:end, robot] for values in (rollouts.qpos, rollouts.qvel, rollouts.phase))
        yield Frames.measure(actor.features.quantities, *columns)


def _join_motions(sources: list[tuple[float, list[Frames]]], empty: Frames) -> tuple[Frames, Tensor, Tensor]:
    """All frames, the steps left after each, and its chance of starting an episode. Each source has its share."""
    frames = [empty]
    steps_left = [torch.zeros(0, dtype=torch.long)]
    chances = [torch.zeros(0)]
    for share, motions in sources:
        if motions:
            left = torch.cat([torch.arange(len(motion)).flip(0) for motion in motions])
            may_start = left >= MIN_MOTION
            frames += motions
            steps_left.append(left)
            chances.append(share * may_start / may_start.sum().clamp(min=1))
    return Frames.join(frames), torch.cat(steps_left), torch.cat(chances)
