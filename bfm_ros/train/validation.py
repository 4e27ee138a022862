"""Scores an exported bundle as a user would run it, on rewards and clips that nothing trains on."""

import numpy as np

from bfm_ros.arrays import Array, unit
from bfm_ros.errors import ConfigError, PromptError
from bfm_ros.evaluation.scoring import Suite, run_suite
from bfm_ros.model.bundle import Bundle
from bfm_ros.model.manifest import Abilities
from bfm_ros.model.networks import Encoder, TaskGraph
from bfm_ros.prompts.language import Language
from bfm_ros.robot.quantities import Quantities
from bfm_ros.robot.state import States
from bfm_ros.sim.engine import TaskEngine
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.train.data.clips import find_clips, load_clip
from bfm_ros.train.data.frames import Frames
from bfm_ros.train.recipe import Recipe
from bfm_ros.train.robot import Robot
from bfm_ros.train.schedule import WINDOW

_DELAY = 0.005  # s
_WEIGHTS = {"rewards": 0.7, "clips": 0.2, "get_up": 0.1}  # in the score
_GETS_UP = 0.9  # of the falls, for a model to say that it gets up
_FOLLOWS = 0.75  # of the clips' time, for it to say that it follows clips
_STANDING = 0.88  # standing heights
_LOST = 0.32  # standing heights by which the base is off a clip's
_RECOVERY = 2.0  # s after each leap of velocity, and after a shove


def abilities_of(figures: dict[str, float]) -> Abilities:
    """What a model with these validation `figures` may declare."""
    return Abilities(
        get_up=figures.get("get_up", 0) >= _GETS_UP, follow_clips=figures.get("clips", 0) >= _FOLLOWS, keep_to_feet=True
    )


def check_rewards(recipe: Recipe, robot: Robot) -> None:
    """Raises `ConfigError` if one of the recipe's named tasks, validation rewards or suite's tasks does not compile."""
    tasks = recipe.named_tasks()
    language = Language(Quantities(robot.kinematics, robot.standing), tasks)
    texts = {f"task '{name}'": name for name in tasks}
    texts |= {f"validation reward '{name}'": text for name, text in recipe.validation.rewards.items()}
    texts |= {f"suite task '{name}'": text for name, text in recipe.suite.items()}
    for label, text in texts.items():
        try:
            language.compile(text)
        except PromptError as error:
            raise ConfigError(f"in the recipe's {label}: {error}") from error


class Validator:
    """For bundles that differ only in their policy from `bundle`, so that the tasks are inferred once."""

    def __init__(self, recipe: Recipe, robot: Robot, bundle: Bundle, falls: Frames) -> None:
        self._settings = settings = recipe.validation
        self._robot = robot
        self._suite = Suite(tasks=settings.rewards, seconds=settings.seconds, settle=settings.settle)
        self._engine = TaskEngine(bundle, device="cpu", check=False)
        self._contexts = np.stack([self._infer(text) for text in settings.rewards.values()])
        self._falls = States(falls.qpos[: settings.falls].double().numpy(), falls.qvel[: settings.falls].numpy())

        rng = np.random.default_rng(0)
        low, high = self._engine.velocity_range
        velocities = rng.uniform(low, high, (settings.trials, len(low)))
        self._velocity_contexts = np.stack([self._engine.velocity(*velocity).context for velocity in velocities])
        bearings = unit(rng.normal(size=(settings.trials, 3)) * (1, 1, 0))
        self._shoves = rng.uniform(0, recipe.randomisation.push, (settings.trials, 1)) * bearings  # m/s

        self._clips: list[States] = []
        self._clip_contexts: list[Array] = []
        if recipe.clips:
            encoder = Encoder(bundle, "cpu")
            task_graph = TaskGraph(bundle, "cpu")
            for path in find_clips(recipe.clips, recipe.clips.validation):
                clip = load_clip(path, recipe.clips.fps, robot)[: round(settings.clip_seconds / robot.dt)]
                phi = encoder(clip)
                windows = (phi[step : step + WINDOW].mean(0) for step in range(1, len(clip)))
                self._clips.append(clip)
                self._clip_contexts.append(np.stack([task_graph(z) for z in windows]))

    def __call__(self, bundle: Bundle) -> dict[str, float]:
        """The `score`, from 0 to 1, then its parts, and then each reward's.

        Checkpoints with the same rewards can differ sixfold in how often they fall, so `steady` scales the score.
        """
        self._engine.bundle = bundle
        scores, fell = run_suite(self._engine, self._suite, self._contexts, [0], device="cpu", delay=_DELAY)
        figures = {"rewards": float(scores.mean()), "falls": float(fell.sum()), "get_up": self._get_up(bundle)}
        figures["steady"] = self._upset(bundle)
        if self._clips:
            figures |= self._follow(bundle)
        weights = {name: weight for name, weight in _WEIGHTS.items() if name in figures}
        score = sum(weight * figures[name] for name, weight in weights.items()) / sum(weights.values())
        by_name = {f"reward/{name}": float(row[0]) for name, row in zip(self._suite.tasks, scores, strict=True)}
        return {"score": score * figures["steady"]} | figures | by_name

    def _infer(self, text: str) -> Array:
        """A reward that is out of the buffer's reach scores what standing does."""
        try:
            return self._engine.reward(text).context
        except PromptError:
            return self._engine.stand.context

    def _get_up(self, bundle: Bundle) -> float:
        """The share of the falls after which the robot stands, with nothing but the task of standing."""
        loop = ClosedLoop(bundle, [0] * len(self._falls), "cpu", delay=_DELAY)
        loop.start(self._falls)
        stood = np.zeros(len(self._falls))  # s
        for _ in range(round(self._settings.rise_seconds / self._robot.dt)):
            loop.step(loop.stand_context)
            stood = (stood + self._robot.dt) * (loop.states.base_pos[:, 2] > _STANDING * self._robot.height)
        return float(np.mean(stood > 1))

    def _upset(self, bundle: Bundle) -> float:
        """The share of robots that stay up through a random velocity, a leap to another, a stop, and then a shove."""
        contexts = self._velocity_contexts
        loop = ClosedLoop(bundle, range(len(contexts)), "cpu", delay=_DELAY)

        def hold(context: Array) -> None:
            for _ in range(round(_RECOVERY / self._robot.dt)):
                loop.step(context)

        hold(contexts)
        hold(np.roll(contexts, 1, axis=0))
        hold(loop.stand_context)
        loop.plant.push(self._shoves)
        hold(loop.stand_context)
        return float(1 - loop.fallen.mean())

    def _follow(self, bundle: Bundle) -> dict[str, float]:
        """The mean share of a clip for which the robot keeps up, and its joints' mean error meanwhile, in rad."""
        loop = ClosedLoop(bundle, [0] * len(self._clips), "cpu", delay=_DELAY)
        loop.start(States.concatenate([clip[:1] for clip in self._clips]))
        lengths = np.array([len(contexts) for contexts in self._clip_contexts])
        following = np.ones(len(lengths), bool)
        followed = np.zeros(len(lengths))
        error = 0.0
        for step in range(lengths.max()):
            rows = np.minimum(step, lengths - 1)
            loop.step(np.stack([contexts[row] for contexts, row in zip(self._clip_contexts, rows, strict=True)]))
            wanted = States.concatenate([clip[row + 1 : row + 2] for clip, row in zip(self._clips, rows, strict=True)])
            off = np.abs(loop.states.base_pos - wanted.base_pos)[:, 2] > _LOST * self._robot.height
            following &= (step < lengths) & ~off & ~loop.fallen
            followed += following
            error += np.abs(loop.states.joint_pos - wanted.joint_pos).mean(1) @ following
        return {"clips": float(np.mean(followed / lengths)), "clip_error": float(error / max(followed.sum(), 1))}
