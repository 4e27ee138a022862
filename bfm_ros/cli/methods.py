"""The flags that set how a task is inferred. They mean what `TaskEngine`'s arguments of the same names do."""

from typing import Annotated, Any

import typer


def _option(name: str, text: str) -> Any:
    return typer.Option(name, help=text, rich_help_panel="The method's settings", show_default=False)


ProposalsOption = Annotated[
    bool | None, _option("--proposals/--no-proposals", "Without them, the method sees the buffer alone, as published.")
]
WeightOption = Annotated[float | None, _option("--weight", "BLS's trust weight, lambda.")]
TopOption = Annotated[float | None, _option("--top", "The share of the states that BLS takes for good, up to 0.5.")]
AnchorOption = Annotated[str | None, _option("--anchor", "Where BLS starts: ols, wr, psi_g, b_r or b_g.")]
