"""The Python API of release 0.1. Names and optional arguments may be added; nothing here may change."""

import dataclasses
import importlib
import inspect
import subprocess
import sys

import pytest

import bfm_ros
from bfm_ros import Rehearsal, rollout

NAMES = [
    "BfmError",
    "Bundle",
    "BundleError",
    "ConfigError",
    "PromptError",
    "Rehearsal",
    "Rollout",
    "States",
    "Task",
    "TaskEngine",
    "Utility",
    "rollout",
]

# Each callable, and a function with the arguments that it was released with.
SIGNATURES = {
    "Bundle": lambda path=None: ...,
    "TaskEngine": lambda bundle, *, method=None, solver="fast", device="auto", tasks_file=None: ...,
    "TaskEngine.reward": lambda self, expression: ...,
    "TaskEngine.labels": lambda self, labels: ...,
    "TaskEngine.goal": lambda self, joints: ...,
    "TaskEngine.velocity": lambda self, vx, vy=0.0, wz=0.0: ...,
    "TaskEngine.utility": lambda self, expression: ...,
    "TaskEngine.check_reward": lambda self, expression: ...,
    "TaskEngine.check_labels": lambda self, labels: ...,
    "TaskEngine.check_goal": lambda self, names, angles: ...,
    "Rehearsal": lambda engine, *, keep_pose=False: ...,
    "Rehearsal.solve": lambda self, prompt, cancelled=None: ...,
    "States": lambda qpos, qvel, ctrl=None: ...,
    "Task": lambda z, context, method, warning, seconds, predicted_score=None: ...,
    "Rollout": lambda time, states, quantities, power, fallen: ...,
    "rollout": lambda bundle, tasks, *, seconds=6.0, seeds=None, device="auto", mjcf=None, delay=0.0: ...,
}

# The manual names these two modules as the manifest's schema, from which a user builds a robot and its tasks.
SCHEMA = {
    "bfm_ros.model.manifest": ["Manifest", "NamedTask", "Graphs", "Gdsf"],
    "bfm_ros.robot.spec": ["RobotSpec", "Joint", "Guards"],
}

JOINT = {
    "name": "hinge",
    "lower": -1.0,
    "upper": 1.0,
    "default": 0.0,
    "kp": 10.0,
    "kd": 1.0,
    "effort_limit": 5.0,
    "armature": 0.01,
    "max_speed": 20.0,
    "max_step": 0.2,
}
ROBOT = {
    "name": "pendulum",
    "mjcf": "robot.xml",
    "timestep": 0.005,
    "joints": [JOINT],
    "heading_axis": (1, 0, 0),
    "up_axis": (0, 0, 1),
    "feet": ["foot"],
    "link_aliases": {},
    "hardware_types": [],
    "guards": {"max_tilt": 1.0, "fall_height": None},
    "extended_quantities": False,
}


def released_export_bundle(
    out,
    *,
    encoder,
    actor,
    robot,
    mjcf,
    buffer,
    control_rate,
    name,
    license,
    tasks=None,
    memory_size=0,
    z_norm=None,
    sparse_lambda=0.3,
    tracking_window=None,
    suite=None,
    provenance=None,
    progress=...,  # any default
):
    pass


def breaks(released, current):
    """The ways in which a call that suited `released` would fail on `current`, or mean something else."""
    old = inspect.signature(released).parameters
    new = inspect.signature(current).parameters
    problems = []
    for position, (name, before) in enumerate(old.items()):
        if name not in new:
            problems.append(f"{name} has gone")
            continue
        now = new[name]
        if before.kind == before.POSITIONAL_OR_KEYWORD and (now.kind != before.kind or [*new].index(name) != position):
            problems.append(f"{name} has moved")
        if before.default not in (before.empty, ...) and now.default != before.default:
            problems.append(f"{name} has another default")
    for name, now in new.items():
        gathers = now.kind in (now.VAR_POSITIONAL, now.VAR_KEYWORD)
        was_required = name in old and old[name].default is now.empty
        if now.default is now.empty and not gathers and not was_required:
            problems.append(f"{name} is now required")
    return problems


@pytest.mark.parametrize(
    ("current", "problems"),
    [
        (lambda a, b=1, extra=0, *, c=2, more=0: ..., []),
        (lambda a, b=1: ..., ["c has gone"]),
        (lambda a, extra=0, b=1, *, c=2: ..., ["b has moved"]),
        (lambda a, *, b=1, c=2: ..., ["b has moved"]),
        (lambda a, b=1, *, c=3: ..., ["c has another default"]),
        (lambda a, b=1, *, c=2, extra: ..., ["extra is now required"]),
    ],
)
def test_the_comparison_allows_additions_only(current, problems):
    assert breaks(lambda a, b=1, *, c=2: ..., current) == problems


def test_the_names_are_public_and_import_without_ros_or_torch():
    assert set(NAMES) <= set(bfm_ros.__all__)
    program = f"import sys; sys.modules.update(rclpy=None, torch=None); from bfm_ros import {', '.join(NAMES)}"
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("path", SIGNATURES)
def test_signatures(path):
    current = bfm_ros
    for name in path.split("."):
        current = getattr(current, name)
    assert breaks(SIGNATURES[path], current) == []


def test_the_signature_of_export_bundle():
    pytest.importorskip("torch", reason="export_bundle needs the train extra")
    from bfm_ros.importers import export_bundle

    assert breaks(released_export_bundle, export_bundle) == []


def test_every_error_is_a_bfm_error():
    for name in ("BundleError", "ConfigError", "PromptError"):
        assert issubclass(getattr(bfm_ros, name), bfm_ros.BfmError)


def test_the_schema_takes_a_robot_as_it_was_written():
    for module, names in SCHEMA.items():
        assert set(names) <= set(dir(importlib.import_module(module)))
    robot = importlib.import_module("bfm_ros.robot.spec").RobotSpec.model_validate(ROBOT)
    assert robot.joints[0].model_dump().items() >= JOINT.items()


def test_what_the_manual_reads_from_a_bundle_and_an_engine(bundle, engine):
    assert bundle.mjcf == bundle.path / "robot.xml"
    assert len([joint.default for joint in bundle.robot.joints]) == 29
    states = bundle.buffer[:10]
    assert isinstance(states, bfm_ros.States)
    assert (len(states), states.qpos.shape, states.qvel.shape) == (10, (10, 36), (10, 35))
    assert engine.quantities["base.vx"].shape == (len(bundle.buffer),)

    keys = "model_id name robot license control_rate z_dim buffer_size joints links kp kd default_pose lower upper"
    assert set(keys.split()) <= bundle.info().keys()


def test_a_program_that_uses_every_kind_of_task(bundle, engine):
    crouch = engine.reward("crouch(height=0.6)")
    tasks = [
        crouch,
        dataclasses.replace(crouch, warning="a copy"),
        Rehearsal(engine, keep_pose=True).solve(engine.check_goal(["waist_yaw_joint"], [0.5])),
        engine.velocity(0.4, wz=0.2),
    ]
    for task in tasks:
        assert isinstance(task, bfm_ros.Task)
        assert task.z.shape == (bundle.info()["z_dim"],)
    utility = engine.utility("vx * (power < 130)")
    assert isinstance(utility, bfm_ros.Utility)
    assert (utility.text, utility.method, utility.warning) == ("vx * (power < 130)", "gdsf_sampled", "")

    runs = rollout(bundle, [*tasks, utility], seconds=0.2, seeds=range(5), device="cpu")
    assert len(runs) == 5
    for run in runs:
        assert isinstance(run, bfm_ros.Rollout)
        columns = (run.time, run.states.qpos, run.quantities["left_hand.z"], run.power, run.fallen)
        assert [len(column) for column in columns] == [10] * 5
