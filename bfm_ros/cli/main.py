"""The `bfm` command."""

import sys

import typer

from bfm_ros.cli import bench, doctor, estop, evaluate, importing, inspect, launch, live, offline, replay, run, train
from bfm_ros.cli.common import errors
from bfm_ros.errors import BfmError, PromptError

app = typer.Typer(
    help="Prompt a humanoid with rewards and goal poses.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_TAKES_EXPRESSION = {"ignore_unknown_options": True}  # an expression may start with a minus sign

app.command()(launch.launch)
app.command(context_settings=_TAKES_EXPRESSION)(live.send)
app.command()(run.run)
app.command()(live.call)
app.command()(estop.estop)
app.command(context_settings=_TAKES_EXPRESSION)(offline.infer)
app.command(context_settings=_TAKES_EXPRESSION)(offline.rollout)
app.command()(replay.replay)
app.command("eval")(evaluate.evaluate)
app.command()(inspect.inspect)
app.command()(doctor.doctor)
app.command()(bench.bench)
app.command("import")(importing.import_model)
app.command()(train.train)


def main() -> None:
    """Exits 1 for a refused prompt, and 2 for any other bad input."""
    try:
        app(prog_name="bfm")
    except PromptError as error:
        errors.print(f"refused: {error}")
        sys.exit(1)
    except (BfmError, OSError) as error:
        errors.print(f"error: {error}")
        sys.exit(2)


if __name__ == "__main__":
    main()
