"""The operator's limits, as flags of the commands that simulate. They mean what the launch arguments do."""

from typing import Annotated, Any

import typer


def _option(name: str, text: str) -> Any:
    return typer.Option(name, help=text, rich_help_panel="Limits", show_default=False)


MaxSpeedOption = Annotated[float, _option("--max-speed", "Of the base, in m/s.")]
MaxTurnOption = Annotated[float, _option("--max-turn", "Of the base, in rad/s.")]
MaxRadiusOption = Annotated[float, _option("--max-radius", "From where the robot starts, in m.")]
MaxJointSpeedOption = Annotated[float, _option("--max-joint-speed", "Of each joint of the upper body, in rad/s.")]
