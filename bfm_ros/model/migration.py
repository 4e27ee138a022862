"""All that depends on a manifest's format: opening the older ones, and the model id, which is the same in each."""

import hashlib
from pathlib import Path
from typing import Any

import pydantic
import pydantic_core

from bfm_ros.errors import BundleError
from bfm_ros.g1.motors import motors_by_type
from bfm_ros.model.manifest import FORMAT_VERSION, Manifest
from bfm_ros.robot.kinematics import Kinematics
from bfm_ros.robot.spec import RobotSpec

_ADDED_IN_3: dict[str, Any] = {"earlier_ids": True, "abilities": True, "inference": True, "robot": {"parts", "motors"}}


class _Older(pydantic.BaseModel):
    """What the migration reads of formats 1 and 2. Format 2 is format 1 with `whole_body`."""

    robot: RobotSpec
    whole_body: dict[str, Any] | None = None


def migrate(content: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The content of the manifest in `folder`, in the present format. It declares what older releases assumed.

    Raises `BundleError` for a format that it does not know, and `pydantic.ValidationError` for a bad robot.
    """
    version = content.get("format_version", FORMAT_VERSION)  # the schema reports a missing one
    if version == FORMAT_VERSION:
        return content
    if version not in (1, 2):
        raise BundleError(
            f"{folder} has format_version {version!r}, and this release reads up to {FORMAT_VERSION}; upgrade it"
        )
    older = _Older.model_validate(content)
    robot = older.robot
    uses_floor = older.whole_body is not None
    if uses_floor != (version == 2):
        raise BundleError(f"{folder}: format_version 2 needs whole_body, and format_version 1 cannot have it")

    guarded = robot.guards.max_tilt is not None  # only imported models were not
    parts = Kinematics(robot, folder / robot.mjcf).parts
    return {"intent" if key == "whole_body" else key: value for key, value in content.items()} | {
        "format_version": FORMAT_VERSION,
        "abilities": {"get_up": uses_floor, "follow_clips": not guarded, "keep_to_feet": uses_floor or guarded},
        "inference": {"proposals": guarded},
        "robot": content["robot"] | {"parts": parts, "motors": motors_by_type(robot.joint_names)},
    }


def model_id(manifest: Manifest) -> str:
    """A hash of the manifest as formats 1 and 2 spell it, so that a migrated model keeps its saved tasks.

    It covers every file, the gains and the guards. What format 3 added does not change what a task vector does.
    """
    content = manifest.model_dump(mode="json", exclude_unset=True, exclude=_ADDED_IN_3)
    content["format_version"] = 2 if manifest.intent else 1
    older = {"whole_body" if key == "intent" else key: value for key, value in content.items()}
    return hashlib.sha256(pydantic_core.to_json(older)).hexdigest()[:16]
