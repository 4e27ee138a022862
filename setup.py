"""The package's metadata, for pip and for colcon."""

from glob import glob

from setuptools import find_packages, setup

SHARE = "share/bfm_ros"
MODELS = ("models/g1", "models/g1_learned", "models/go2", "recipes/g1_learned", "recipes/go2")
DATA = ("launch", "config", "config/motions", "config/routines", "config/scenes", *MODELS)
NODES = (
    "task_node",
    "policy_node",
    "sim_node",
    "unitree_bridge",
    "g1_standin",
    "go2_standin",
    "viewer_node",
    "marker_node",
    "recorder_node",
)
# The exports need TorchScript, which torch is removing, so a newer release is tried before it is allowed.
TRAINING = ("torch>=2.13,<2.17", "onnx>=1.16", "cma", "mujoco-warp", "tensorboard")
MESSAGE_TOOLS = (
    "ament-cmake",
    "ament-package",
    "python-cmake-module",
    "fastrtps-cmake-module",
    "rosidl-default-generators",
    "rosidl-core-generators",
    *(f"ament-cmake-{name}" for name in ("include-directories", "ros", "gmock", "gtest", "pytest")),
)

setup(
    name="bfm_ros",
    version="0.1.0",
    description="Behavioral Foundation Models for ROS 2: publish a reward or a goal pose, and a humanoid does it.",
    license="Apache-2.0",
    python_requires=">=3.10",  # a ROS release fixes its Python: Humble has 3.10, Jazzy and Kilted 3.12
    packages=find_packages(include=["bfm_ros*"]),
    package_data={
        "bfm_ros": ["py.typed"],
        "bfm_ros.g1": ["*.xml"],
        "bfm_ros.viewer": ["page/*"],
        "bfm_ros.train.gdsf": ["*.yaml"],
        "bfm_ros.importers": ["*.yaml"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/bfm_ros"]),
        (SHARE, ["package.xml"]),
        *((f"{SHARE}/{folder}", sorted(glob(f"{folder}/*.*"))) for folder in DATA),
    ],
    install_requires=[
        "mujoco>=3.17",
        "numpy>=1.23",
        "pydantic>=2.5",
        "pyyaml",
        "rich>=13",
        "rosbags>=0.11.9",
        "scipy>=1.10",
        "typer>=0.12",
    ],
    extras_require={
        "cpu": ["onnxruntime>=1.18"],
        "gpu": ["onnxruntime-gpu[cuda,cudnn]>=1.21", "onnx>=1.16"],
        "viewer": ["websockets>=15"],
        "meshes": ["mujoco-menagerie"],
        "pictures": ["imageio[ffmpeg]>=2.28", "matplotlib>=3.5", "pillow>=10.1"],
        "train": [*TRAINING, "h5py", "huggingface_hub", "safetensors"],  # the last three are for `bfm import`
        "kilted": ["ros-rclpy==9.1.2", "ros-rmw-fastrtps-cpp==9.3.3", "ros-common-interfaces==5.5.1"],
        "jazzy": ["ros-jazzy-rclpy[fastrtps]==7.1.6", "ros-jazzy-common-interfaces==5.3.6"],
        "unitree": ["colcon-common-extensions", "empy<4", *(f"ros-jazzy-{name}" for name in MESSAGE_TOOLS)],
        "test": ["pytest>=7", "pytest-xdist>=3.6", "mcap-ros2-support", "onnx>=1.16", "selenium>=4.20"],
        "lint": ["import-linter", "mypy>=2.5", "ruff", "types-PyYAML"],
    },
    entry_points={
        "console_scripts": [
            "bfm = bfm_ros.cli.main:main",
            *(f"{node} = bfm_ros.nodes.main:{node}" for node in NODES),
        ]
    },
)
