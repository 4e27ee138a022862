"""Behavioral Foundation Models for ROS 2. The names here are the public Python API. Only `Client` needs ROS."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bfm_ros.client.client import Client
    from bfm_ros.client.handle import Handle, TaskStatus
    from bfm_ros.errors import BfmError, BundleError, ConfigError, PromptError
    from bfm_ros.inference.plain import anchor, bls
    from bfm_ros.inference.task import Task
    from bfm_ros.model.bundle import Bundle
    from bfm_ros.prompts.utility import Utility
    from bfm_ros.robot.quantities import Quantities
    from bfm_ros.robot.state import States
    from bfm_ros.sim.conditions import Conditions
    from bfm_ros.sim.engine import Rehearsal, TaskEngine
    from bfm_ros.sim.rollout import Rollout, rollout

__all__ = [
    "BfmError",
    "Bundle",
    "BundleError",
    "Client",
    "Conditions",
    "ConfigError",
    "Handle",
    "PromptError",
    "Quantities",
    "Rehearsal",
    "Rollout",
    "States",
    "Task",
    "TaskEngine",
    "TaskStatus",
    "Utility",
    "anchor",
    "bls",
    "rollout",
]

_HOMES = {
    "client.client": ("Client",),
    "client.handle": ("Handle", "TaskStatus"),
    "errors": ("BfmError", "BundleError", "ConfigError", "PromptError"),
    "model.bundle": ("Bundle",),
    "prompts.utility": ("Utility",),
    "inference.plain": ("anchor", "bls"),
    "robot.quantities": ("Quantities",),
    "inference.task": ("Task",),
    "sim.conditions": ("Conditions",),
    "sim.engine": ("Rehearsal", "TaskEngine"),
    "robot.state": ("States",),
    "sim.rollout": ("Rollout", "rollout"),
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that each process loads only the layers that it needs."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"bfm_ros.{module}"), name)
    raise AttributeError(f"module 'bfm_ros' has no attribute '{name}'")
