"""Every stage of training, in order. Each keeps a checkpoint, so a run that is interrupted goes on where it stopped."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch

from bfm_ros.errors import ConfigError
from bfm_ros.files import read_json
from bfm_ros.model.writer import check_destination
from bfm_ros.train import dataset, outcome_data, successor
from bfm_ros.train.actor import Actor
from bfm_ros.train.encoder import FIELDS, KINEMATICS, Encoder, read_quantities
from bfm_ros.train.export import export_bundle
from bfm_ros.train.gdsf import Gdsf
from bfm_ros.train.ppo import load_controller, train_controller


class Recipe(NamedTuple):
    controller_steps: int
    robots: int
    buffer_states: int
    hold_steps: int
    successor_steps: int
    z_dim: int
    outcome_steps: int
    gdsf_steps: int
    seed: int = 0


FULL = Recipe(
    controller_steps=28_000_000,
    robots=512,
    buffer_states=80_000,
    hold_steps=71,
    successor_steps=30_000,
    z_dim=128,
    outcome_steps=300,
    gdsf_steps=15_000,
)
TINY = Recipe(
    controller_steps=1500,
    robots=32,
    buffer_states=256,
    hold_steps=15,
    successor_steps=30,
    z_dim=16,
    outcome_steps=12,
    gdsf_steps=30,
)


def run_pipeline(recipe: Recipe, work: Path, out: Path) -> Iterator[tuple[str, int, int, dict[str, float]]]:
    """Trains in `work` and writes the bundle `out`. Yields the stage, its progress and its total, and figures."""
    check_destination(out)
    if work.resolve().is_relative_to(out.resolve()):
        raise ConfigError("the folder for checkpoints must be outside the bundle")
    _claim(work, recipe)
    torch.set_num_threads(1)  # the networks are small, and the physics uses every core

    for done, figures in train_controller(work / "controller.pt", recipe.controller_steps, recipe.robots, recipe.seed):
        yield "controller", done, recipe.controller_steps, figures
    controller, steps = load_controller(work / "controller.pt")

    rollouts = work / f"rollouts-{steps}.pt"  # those of a less trained controller are of no use
    for done in dataset.collect(
        controller, rollouts, recipe.buffer_states, recipe.hold_steps, recipe.robots, recipe.seed
    ):
        yield "rollouts", done, recipe.buffer_states, {}
    data = dataset.load_dataset(rollouts, recipe.buffer_states)

    torch.manual_seed(recipe.seed)  # the fits take a minute or two each, so they start again instead of resuming
    held = torch.from_numpy(data.commands)
    quantities = read_quantities(*map(torch.from_numpy, KINEMATICS.fields(data.states, FIELDS).values()))
    model = successor.Successor(Encoder(quantities, recipe.z_dim))
    for done, figures in successor.fit(model, held, quantities, recipe.successor_steps):
        yield "features", done, recipe.successor_steps, figures

    trajectories = work / f"trajectories-{steps}.pt"
    for done in outcome_data.collect(controller, trajectories, recipe.outcome_steps, recipe.robots, recipe.seed):
        yield "trajectories", done, recipe.outcome_steps, {}
    gdsf = Gdsf(outcome_data.load_trajectories(trajectories))
    for done, figures in gdsf.fit(recipe.gdsf_steps):
        yield "gdsf", done, recipe.gdsf_steps, figures

    provenance = {"made_by": "bfm train", **recipe._asdict(), "controller_steps": steps}
    export_bundle(controller, Actor(model, held), gdsf, data, out, provenance)
    yield "export", 1, 1, {}


def _claim(work: Path, recipe: Recipe) -> None:
    """Refuses to resume from the checkpoints of another seed or size of run."""
    path, identity = work / "run.json", {"seed": recipe.seed, "robots": recipe.robots}
    if not path.exists():
        work.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(identity), encoding="utf-8")
    elif (found := read_json(path, dict[str, int])) != identity:
        raise ConfigError(f"{work} holds a run with {found}, not {identity}; choose another folder")
