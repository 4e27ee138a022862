"""`bfm train --init`: a first recipe for a surveyed robot, with nothing in it that needs data or a teacher.

Lengths are in the robot's size, and speeds and times follow from that as a pendulum's do.
"""

import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
import yaml

from bfm_ros.errors import ConfigError
from bfm_ros.robot.quantities import Quantities
from bfm_ros.train.actor import Actor
from bfm_ros.train.columns import image_of, is_on_right
from bfm_ros.train.data.patterns import pose_pattern
from bfm_ros.train.recipe import Recipe, changed
from bfm_ros.train.robot import Robot
from bfm_ros.train.survey import BIPED, GRAVITY, Survey

_LICENSE = "Apache-2.0"
_LANDING = 0.015  # m above the floor, under which a foot's downward speed counts as impact
_ACCELERATION = 3.0  # m/s^2; told to stop at once from a fast sidestep, a robot tips over
_TRIED = 30  # draws of each pattern
_WIDTH = 120  # of a line
_STILL = "near(base.vx, 0, 0.45) * near(base.vy, 0, 0.55) * near(base.wz, 0, 1.2)"
_TRAVEL = {1: 0.25, 2: 0.3, 4: 0.45}  # harmonics
_PLACE = {1: 0.5, 4: 0.5}
_COARSE = {1: 1}

Section = dict[str, Any]


class _Build(NamedTuple):
    """What differs between a biped and a robot on more legs. Lengths are in sizes."""

    froude: float  # the top speed, over the square root of gravity times the size
    turn: float  # rad/s
    crouch: float
    stretch: float
    roll: float  # rad
    pitch: float  # rad
    lift: float  # of a raised foot
    push: float  # m/s


_BIPED = _Build(froude=0.4, turn=1.1, crouch=0.3, stretch=0.02, roll=0.15, pitch=0.3, lift=0.25, push=0.7)
_MORE_LEGS = _Build(froude=0.82, turn=1.8, crouch=0.48, stretch=0.17, roll=0.45, pitch=0.4, lift=0.6, push=1.3)


class FirstRecipe:
    """`str` gives its YAML."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._parts = parts = survey.kinematics.parts
        self._size = parts.size  # m
        self._feet = list(parts.feet)
        self._is_biped = len(self._feet) == BIPED
        self._build = _BIPED if self._is_biped else _MORE_LEGS
        self._speed = self._build.froude * math.sqrt(GRAVITY * self._size)  # m/s
        self._upper_body = [survey.robot.joints[joint] for joint in survey.kinematics.upper_body]

        self._robot = survey.robot.model_dump(mode="json", exclude_defaults=True)
        self._name = re.sub(r"\W+", "_", survey.robot.name).strip("_") or "robot"
        writers = (self._control, self._features, self._patterns, self._learning, self._tasks, self._scores)
        self._sections = [_rounded(write()) for write in writers]
        self.missing = [*survey.missing, *self._drop_impossible_patterns()]  # what was not found

    def __str__(self) -> str:
        survey = self._survey
        notes = ["A first recipe, from `bfm train --init`. docs/robots.md explains each section."]
        blocks = [
            _comment([*notes, *(f"NOT FOUND: {what}." for what in self.missing)]),
            _dump({"name": self._name}),
            _comment(["GUESS: your model's licence."]) + _dump({"license": _LICENSE}),
            "\nrobot:\n",
        ]
        guesses = survey.guesses | {"heading_axis": ["the base's x axis is forward"], "guards": ["what a fall is"]}
        for key, value in self._robot.items():
            block = _comment(f"GUESS: {guess}." for guess in guesses.get(key, ())) + _dump({key: value})
            blocks.append(textwrap.indent(block, "  "))
        blocks.append(_dump({"mirror": survey.mirror}))
        blocks.append("\n" + _comment(["GUESS: all that follows, from the robot's size and its number of feet."]))
        return "".join(blocks) + "\n".join(map(_dump, self._sections))

    def _drop_impossible_patterns(self) -> Iterator[str]:
        content = {key: value for section in self._sections for key, value in section.items()}
        recipe = Recipe(
            name=self._name, license=_LICENSE, robot=self._survey.robot, mirror=self._survey.mirror, **content
        )
        actor = Actor(recipe, Robot(recipe))
        torch.manual_seed(0)
        for name, pattern in recipe.patterns.items():
            try:
                pose_pattern(name, changed(pattern, count=_TRIED), actor)
            except ConfigError:
                del content["patterns"][name]
                yield f"any pose for the pattern '{name}', so it is left out"

    def _control(self) -> Section:
        size = self._size
        scales = {x.name: min(max(0.45 * x.effort_limit / x.kp, 0.08), 0.3) for x in self._survey.robot.joints}
        actions = {name: {"scale": scale} for name, scale in _rounded(scales).items() if scale < 0.3}
        actions |= {"*": {"scale": 0.3}} if len(actions) < len(scales) else {}
        for action in () if self._is_biped else actions.values():
            action["tipped_scale"] = 1.2
        rows = len(self._feet) // 2  # the feet are those on the left from front to rear, and then those on the right
        period = 0.78 * math.sqrt(size)
        return {
            "actions": actions,
            "upright": {"base.z": [(0.96 - self._build.crouch) * size, 1.4 * size], "gravity.z": [-1.2, -0.6]},
            "gait": {
                "feet": {name: (foot % rows + foot // rows) % 2 / 2 for foot, name in enumerate(self._feet)},
                "period": [period, 0.85 * period],
                "swing": [0.42, 0.42 if self._is_biped else 0.48],
                "run_speeds": [0.4 * self._speed, self._speed],
                "lift": 0.09 * math.sqrt(size),
            },
            "acceleration": _ACCELERATION,
        }

    def _features(self) -> Section:
        size = self._size
        kinematics = self._survey.kinematics
        places = kinematics.frames(kinematics.standing(kinematics.robot.column("default"))).positions[0]
        length, width = np.abs(places[kinematics.feet, :2]).max(0) + size
        feet = len(self._feet)
        joints = len(kinematics.robot.joints)
        tilt = {1: 0.45, 3: 0.3, 7: 0.25}

        def feature(weight: float, low: float, high: float, harmonics: Mapping[int, float] = _COARSE) -> Section:
            return {"weight": weight, "range": [low, high], "harmonics": dict(harmonics)}

        features = {
            "base.vx": feature(0.22, -1.4 * self._speed, 1.6 * self._speed, _TRAVEL),
            "base.vy": feature(0.16, -1.2 * self._speed, 1.2 * self._speed, _TRAVEL),
            "base.wz": feature(0.17, -4.5, 4.5, _TRAVEL),
            "base.vz": feature(0.015, -2, 2),
            "base.w[xy]": feature(0.01, -4, 4),
            "base.z": feature(0.11, -0.1 * size, 1.6 * size, {1: 0.45, 2: 0.25, 5: 0.3}),
            "gravity.[xy]": feature(0.07, -1.15, 1.15, tilt),
            "gravity.z": feature(0.04, -1.2, 2),  # so wide that lying on the back earns least
            "stepping": feature(0.09, -0.4, 1.4),
            "lift": feature(0.02, -0.2 * size, 1.1 * size),
            "bounce": feature(0.05, -0.3, 1.2),
            "*.pos": {"weight": 0.1 / joints, "harmonics": dict(_PLACE)},
            "*.vel": feature(0.015 / joints, -15, 15),
        }
        for foot in self._feet:
            features[f"{foot}.x"] = feature(0.05 / feet, -length, length, _PLACE)
            features[f"{foot}.y"] = feature(0.05 / feet, -width, width, _PLACE)
            features[f"{foot}.z"] = feature(0.11 / feet, -0.2 * size, 1.4 * size, {1: 0.35, 3: 0.35, 7: 0.3})
        if self._upper_body:
            features["*.speed"] = feature(0.05 / len(self._upper_body), -1.5, 7.5)
        for palm in self._parts.palms:
            features[f"{palm}.[xy]"] = feature(0.015, -1.2 * size, 1.2 * size, _PLACE)
            features[f"{palm}.z"] = feature(0.018, -0.1 * size, 2.4 * size, _PLACE)
        return {"features": features}

    def _patterns(self) -> Section:
        size = self._size
        build = self._build

        def legs(part: float, **more: Any) -> Section:
            """With `part` of each range of the base's pose."""
            height = [-part * build.crouch * size, part * build.stretch * size]
            tilts = {"roll": _either_way(part**2 * build.roll), "pitch": _either_way(part**2 * build.pitch)}
            return {"height": height, **tilts, **more}

        def travel(part: float) -> Section:
            speed = part * self._speed
            return {"vx": [-0.65 * speed, speed], "vy": _either_way(0.48 * speed), "wz": _either_way(part * build.turn)}

        stance = {"width": [-0.12 * size, 0.28 * size], "length": _either_way(0.22 * size)}
        raised = {"raised": self._feet[: len(self._feet) // 2], "lift": [0.15 * size, build.lift * size]}
        raised |= {"forward": [-0.25 * size, 0.55 * size], "outward": [-0.1 * size, 0.3 * size]}
        patterns: Section = {
            "pose": {"count": 1500, "legs": legs(1, **stance)},
            "walk": {"count": 1600, "legs": {"steps": True}, **travel(1)},
            "walk_posed": {"count": 1200, "legs": legs(0.8, steps=True), **travel(0.65)},
            "march": {"count": 80, "legs": legs(0.5, steps=True)},
            "bounce": {"count": 100, "legs": {"height": [-0.3 * size, -0.08 * size], "bounce": [0.02, 0.14 * size]}},
            "lift_foot": {"count": 250 if self._is_biped else 900, "legs": legs(0.55, **raised)},
        }
        if not self._is_biped:
            patterns["lie"] = {"count": 80, "legs": {"height": [-0.66 * size, -(build.crouch + 0.1) * size]}}
        if self._upper_body:
            mirror = self._survey.mirror
            moves = []
            for joint in self._upper_body:
                left = image_of(joint.name, mirror) if is_on_right(joint.name, mirror) else joint.name
                limits = next(other for other in self._upper_body if other.name == left)
                most = 2.4 if any(joint.name in arm for arm in self._parts.arms) else 0.6
                hold = 0.85 * np.clip([limits.lower - limits.default, limits.upper - limits.default], -most, most)
                moves.append({"joints": {joint.name: 1}, "hold": hold.tolist(), "chance": 0.5})
            patterns["upper_body"] = {"count": 1500, "moves": moves}
        return {"patterns": patterns}

    def _learning(self) -> Section:
        survey = self._survey
        trunk = survey.kinematics.link_names[int(survey.kinematics.model.body_mass[1:].argmax())]
        softest = min(survey.robot.joints[joint].kd for joint in survey.kinematics.legs)
        randomisation = {"push": self._build.push, "joint_damping": [0, (0.5 if self._is_biped else 2) * softest]}
        steps = 60_000_000 if self._is_biped else 16_000_000
        standing = Quantities(survey.kinematics, survey.kinematics.standing(survey.robot.column("default")))
        landings = (
            f"min({foot}.vz, 0) ** 2 * ({foot}.z < {standing[f'{foot}.z'][0] + _LANDING:.3f})" for foot in self._feet
        )
        outcomes = {"impact": " + ".join(landings), "tilt": "norm(base.roll, base.pitch)"}
        return {
            "utilities": {"outcomes": outcomes | {f"{palm}_z": f"{palm}.z" for palm in self._parts.palms}},
            "randomisation": randomisation | {"loads": {trunk: [-0.04 * survey.mass, 0.15 * survey.mass]}},
            "vectors": {"buffer": 30_000, "refined": 800, "tossed": 0.95, "righting": 0 if self._is_biped else 30},
            "costs": {"flail": 0.006 if self._is_biped else 0.001},
            "episodes": {
                "rise": 0 if self._is_biped else 0.1,
                "assist": 0,
            },  # a biped does not find out how without a teacher
            "ppo": {"steps": steps, "layers": [256, 128, 64], "epochs": 3, "kl": 0.03, "step_guide": [4, 5_000_000]},
        }

    def _tasks(self) -> Section:
        size = self._size
        speed = self._speed
        margin = _rounded(0.15 * size)
        walk = "near(base.vx, vx, 0.35) * near(base.vy, vy, 0.5) * near(base.wz, wz, 1.3)"
        feet = [name.removesuffix("_foot") for name in self._feet]
        lift = {"foot": feet, "height": 0.65 * self._build.lift * size}
        tasks = {
            "still": _task("Keep the base where it is.", _STILL),
            "stand": _task("Stand still.", f"still * above(base.z, {0.95 * size:.2f}, {margin})"),
            "walk": _task(
                "Walk at vx forward and vy to the left (m/s), turning left at wz (rad/s).",
                walk,
                vx=round(0.35 * speed, 1),
                vy=0,
                wz=0,
            ),
            "sidestep": _task(
                "Step to the left at vy (m/s), or to the right if it is negative.",
                "near(base.vy, vy, 0.2)",
                vy=round(0.25 * speed, 1),
            ),
            "turn": _task("Turn left at wz (rad/s), or right if it is negative.", "near(base.wz, wz, 0.5)", wz=0.8),
            "crouch": _task(
                "Lower the base to this height (m).",
                f"near(base.z, height, {margin})",
                height=round((1 - 0.7 * self._build.crouch) * size, 2),
            ),
            "lean": _task(
                "Lean to the right (rad), or to the left if it is negative.",
                "near(base.roll, angle, 0.15)",
                angle=round(0.6 * self._build.roll, 2),
            ),
            "bow": _task(
                "Tip forward (rad), or back if it is negative.",
                "near(base.pitch, angle, 0.15)",
                angle=round(0.6 * self._build.pitch, 2),
            ),
            "lift_foot": _task(
                "Hold one foot this high (m).", f"still * near({{foot}}_foot.z, height, {margin})", **lift
            ),
        }
        if not self._is_biped:
            tasks["trot"] = _task("Trot forward at vx (m/s).", "walk(vx=vx, wz=wz)", vx=round(0.75 * speed, 1), wz=0)
            tasks["lie_down"] = _task("Lie on the folded legs.", f"still * below(base.z, {0.4 * size:.2f}, {margin})")
        return {"tasks": tasks}

    def _scores(self) -> Section:
        """The suite, and other rewards of the same kinds for validation."""
        size = self._size
        speed = self._speed
        build = self._build
        margin = _rounded(0.15 * size)

        def moving(vx: float = 0, vy: float = 0, wz: float = 0, crouch: float = 0) -> str:
            """Each is a part of the most that the patterns have."""
            velocity = f"near(base.vx, {vx * speed:.2g}, 0.45) * near(base.vy, {vy * speed:.2g}, 0.55)"
            height = f"above(base.z, {0.9 * size:.2f}, {margin})"
            if crouch:
                height = f"near(base.z, {(1 - crouch * build.crouch) * size:.2f}, {margin})"
            return f"{velocity} * near(base.wz, {wz * build.turn:.2g}, 1.2) * {height}"

        def posed(quantity: str, value: float, within: float) -> str:
            return f"{_STILL} * near({quantity}, {value:.2f}, {within})"

        suite = {
            "stand": moving(),
            "crouch": moving(crouch=0.7),
            "walk": moving(vx=0.3),
            "walk_fast": moving(vx=0.75),
            "walk_back": moving(vx=-0.35),
            "sidestep": moving(vy=0.25),
            "turn": moving(wz=-0.6),
            "arc": moving(vx=0.45, wz=0.4),
            "low_walk": moving(vx=0.3, crouch=0.55),
            "lean": posed("base.roll", 0.6 * build.roll, 0.2),
            "bow": posed("base.pitch", 0.65 * build.pitch, 0.2),
            "lift_foot": posed(f"{self._feet[0]}.z", 0.65 * build.lift * size, _rounded(0.25 * size)),
        }
        rewards = {
            "rest": posed("base.z", size, margin),
            "low": moving(crouch=0.9),
            "creep": moving(vx=0.12),
            "stride": moving(vx=0.55),
            "hurry": moving(vx=0.88),
            "reverse": moving(vx=-0.2, crouch=0.3),
            "diagonal": moving(vx=0.25, vy=-0.3),
            "pivot": moving(wz=0.4),
            "curve": moving(vx=0.35, wz=-0.55),
            "tilt": posed("base.roll", -0.4 * build.roll, 0.2),
            "look_up": posed("base.pitch", -0.5 * build.pitch, 0.2),
            "raised_foot": posed(f"{self._feet[-1]}.z", 0.5 * build.lift * size, _rounded(0.25 * size)),
        }
        return {
            "suite": suite,
            "validation": {"seconds": 5, "settle": 2, "rise_seconds": 6, "every": 2_000_000, "rewards": rewards},
        }


def _task(doc: str, reward: str, **parameters: Any) -> Section:
    return {"doc": doc, **({"parameters": parameters} if parameters else {}), "reward": reward}


def _either_way(most: float) -> list[float]:
    return [-most, most]


def _rounded(value: Any) -> Any:
    """A copy with two significant figures in every float, and three in those from 1 on."""
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    return float(f"{value:.{2 + (abs(value) >= 1)}g}") if isinstance(value, float) else value


def _comment(lines: Iterable[str]) -> str:
    return "".join(textwrap.fill(line, _WIDTH, initial_indent="# ", subsequent_indent="#   ") + "\n" for line in lines)


class _Dumper(yaml.SafeDumper):
    """Puts on one line whatever holds only numbers and names, up to two levels deep."""

    def represent_mapping(self, tag: str, mapping: Any, flow_style: bool | None = None) -> yaml.MappingNode:
        is_short = self.represented_objects and _depth(mapping) <= 2 and len(str(mapping)) < 1.6 * _WIDTH
        return super().represent_mapping(tag, mapping, bool(is_short))


def _depth(value: Any) -> int:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if items is None else 1 + max(map(_depth, items), default=0)


def _dump(section: Section) -> str:
    return yaml.dump(section, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=math.inf)
