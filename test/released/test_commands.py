"""The commands, flags, launch arguments and parameters of release 0.1. More may be added; nothing here may change."""

import json

import pytest
import typer

from bfm_ros.cli.main import app
from bfm_ros.files import share_dir
from bfm_ros.launching.launch_file import read_launch_file
from bfm_ros.nodes import main
from bfm_ros.ros import parameters

# Each flag with its default. One that defaults to None is simply absent.
ENGINE = {"--model": None, "--method": None, "--solver": "fast", "--device": "auto", "--tasks-file": None}
GRAPH = {"--namespace": "", "--timeout": 20.0}
SCENE = {"--mjcf": None, "--delay": 0.0, "--seed": 0}
PROMPTS = dict.fromkeys(["--goal", "--labels", "--utility", "--cmd-vel", "--goal-pose", "--motion"])
JSON = {"--json": False}
FLAGS = {
    "launch": {"--model": None},
    "send": PROMPTS | GRAPH | JSON | {"--seconds": 3.0, "--frame": "base_link", "--wait": False},
    "call": GRAPH,
    "infer": ENGINE | JSON | {"--rehearse": False} | dict.fromkeys(["--goal", "--labels", "--cmd-vel", "--plot"]),
    "rollout": PROMPTS | ENGINE | SCENE | JSON | {"--seconds": 6.0, "--rehearse": False, "--video": None},
    "eval": {
        **ENGINE,
        **SCENE,
        **JSON,
        **dict.fromkeys(["--tasks", "--plot"]),
        **dict.fromkeys(["--goals", "--hours", "--velocities", "--places"], 0),
        **dict.fromkeys(["--utilities", "--compare", "--rehearse", "--keep-pose"], False),
        "--seeds": 5,
        "--search": 12,
    },
    "inspect": JSON | dict.fromkeys(["--states", "--model", "--tasks-file"]),
    "doctor": {"--live": False, "--model": None, "--device": "auto", "--namespace": ""},
    "bench": {
        **JSON,
        **dict.fromkeys(["--bridge", "--speed", "--rehearse"], False),
        "--prompts": 200,
        "--soak": 0,
        "--model": None,
        "--device": "auto",
    },
    "import": {"--states": 50_000, "--mjcf": None, "--robot": None, "--training": False},
}
# The fewest and the most words that each command took, beside its flags. Any other takes none.
WORDS = {
    "launch": [["sim"], ["sim", "viewer:=true", "method:=ols"]],
    "send": [[], ["-base.z"]],
    "call": [["bfm/arm"], ["bfm/reset", "bfm/arm"]],
    "infer": [[], ["-base.z"]],
    "rollout": [[], ["-base.z"]],
    "import": [["bfm-zero", "source", "out"]],
}

EXECUTABLES = ["task_node", "policy_node", "sim_node", "unitree_bridge", "g1_standin", "viewer_node", "marker_node"]
CONTROLLER_ARGUMENTS = {
    "model": "elsewhere",
    "namespace": "left",
    "params_file": str(share_dir() / "config" / "params.yaml"),
    "tasks_file": "mine.yaml",
    "device": "cpu",
    "method": "ols",
    "task": "walk",
    **dict.fromkeys(["rehearse", "keep_pose", "autostart", "use_sim_time", "dry_run"], "true"),
    **dict.fromkeys(["task_node", "policy_node", "viewer", "markers"], "true"),
}
# Each launch file's own arguments, and the drivers that it starts.
LAUNCH_FILES = {
    "controller": ({}, []),
    "sim": ({"mjcf": "other.xml", "discovery": "LOCALHOST"}, ["sim_node"]),
    "g1": ({}, ["unitree_bridge"]),
    "g1_standin": ({"mjcf": "other.xml", "domain": "43"}, ["unitree_bridge", "g1_standin"]),
}

# Each node's parameters, at their defaults.
PARAMETERS = {
    "TaskParameters": {
        **dict.fromkeys(["model", "task", "tasks_file"], ""),
        **dict.fromkeys(["rehearse", "keep_pose", "stamped_cmd_vel"], False),
        "device": "auto",
        "method": "bls@wr",
        "solver": "fast",
    },
    "PolicyParameters": {
        "model": "",
        "device": "auto",
        "autostart": False,
        "dry_run": False,
        "ramp_time": 2.0,
        "state_timeout": 0.07,
        "realtime_priority": 10,
        "imu_frame": "imu_link",
        "joy_arm": 7,
        "joy_start": 0,
        "joy_stop": 2,
        "joy_estop": 1,
    },
    "SimParameters": {"model": "", "mjcf": "", "command_timeout": 0.08, "publish_clock": True, "push_speed": 0.4},
    "BridgeParameters": {
        "dry_run": False,
        "command_timeout": 0.08,
        "state_timeout": 0.07,
        "max_temperature": 90.0,
        "require_motion_switcher": True,
    },
    "ViewerParameters": {"model": "", "tasks_file": "", "viewer_host": "127.0.0.1", "viewer_port": 8080},
}
# These defaults were wrong for some hardware. The names and values are still taken.
CORRECTED = {"max_temperature", "joy_arm", "joy_start", "joy_stop", "joy_estop"}
CORRECTED |= {"method"}  # it overrode what a model declares; the G1's is still bls@wr
CORRECTED |= {"push_speed"}  # the simulator's push was too weak to be seen


@pytest.fixture(scope="module")
def commands():
    return typer.main.get_command(app).commands


def launched(name, arguments):
    """Each executable that a launch file starts, with the parameters that it gives it."""
    nodes = {}
    for node in read_launch_file(share_dir() / "launch" / f"{name}.launch.xml", arguments):
        pairs = zip(node.arguments, node.arguments[1:], strict=False)
        settings = [setting.split(":=", 1) for flag, setting in pairs if flag == "-p"]
        nodes[node.executable] = {key: json.loads(value) for key, value in settings}
    return nodes


@pytest.mark.parametrize("name", FLAGS)
def test_flags_and_their_defaults(commands, name):
    options = {flag: option for option in commands[name].params for flag in option.opts}
    assert {flag: options[flag].default for flag in FLAGS[name] if flag in options} == FLAGS[name]
    for flag, default in FLAGS[name].items():
        assert options[flag].is_flag == (default is False), flag


@pytest.mark.parametrize("name", FLAGS)
def test_a_command_takes_the_words_that_it_took_and_needs_no_more(commands, name):
    for words in WORDS.get(name, [[]]):
        assert commands[name].make_context(name, list(words)).args == []  # which raises if they do not parse


def test_the_files_and_executables_that_the_manual_names():
    for name in ["params.yaml", "tasks.yaml", "suite.json", "motions/wave.yaml", "bfm.rviz", "cyclonedds.xml"]:
        assert (share_dir() / "config" / name).is_file(), name
    for name in EXECUTABLES:
        assert callable(getattr(main, name))


@pytest.mark.parametrize("name", LAUNCH_FILES)
def test_launch_arguments_reach_their_nodes(name):
    own_arguments, drivers = LAUNCH_FILES[name]
    nodes = launched(name, CONTROLLER_ARGUMENTS | own_arguments)
    assert nodes.keys() >= {"task_node", "policy_node", "viewer_node", "marker_node", *drivers}
    common = {"model": "elsewhere", "device": "cpu", "use_sim_time": True}
    task = {"method": "ols", "task": "walk", "tasks_file": "mine.yaml", "rehearse": True, "keep_pose": True}
    assert nodes["task_node"].items() >= (common | task).items()
    assert nodes["policy_node"].items() >= (common | {"autostart": True, "dry_run": True}).items()
    assert not {"task_node", "policy_node"} & launched(name, {"task_node": "false", "policy_node": "false"}).keys()


@pytest.mark.parametrize("name", LAUNCH_FILES)
def test_launch_defaults(bundle, name):
    nodes = launched(name, {})
    simulated = name == "sim"
    assert not {"viewer_node", "marker_node"} & nodes.keys()
    policy = {"autostart": simulated, "use_sim_time": simulated, "dry_run": False, "device": "auto"}
    assert nodes["policy_node"].items() >= policy.items()
    assert nodes["task_node"]["task"] == ""
    assert (nodes["task_node"]["method"] or bundle.manifest.inference.reward_method) == "bls@wr"
    if name.startswith("g1"):
        assert nodes["task_node"].items() >= {"rehearse": True, "keep_pose": True}.items()


@pytest.mark.parametrize("name", PARAMETERS)
def test_parameters_and_their_defaults(name):
    schema = getattr(parameters, name)
    released = PARAMETERS[name]
    assert schema.model_validate(released).model_dump().items() >= released.items()
    unchanged = {key: value for key, value in released.items() if key not in CORRECTED}
    assert schema().model_dump().items() >= unchanged.items()
