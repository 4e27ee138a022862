"""Every stage of training, in order. Each keeps a checkpoint, so a run that is interrupted goes on where it stopped."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from bfm_ros.errors import ConfigError
from bfm_ros.files import read_json
from bfm_ros.model.writer import check_destination
from bfm_ros.train.gdsf.fit import Gdsf
from bfm_ros.train.tensors import as_tensor
from recipes.g1 import path_search, trajectories
from recipes.g1.config import Config
from recipes.g1.controller.keys import KEYS
from recipes.g1.controller.whole import Controller
from recipes.g1.export import Model, export_bundle
from recipes.g1.features import rollouts, successor
from recipes.g1.features.actor import Actor
from recipes.g1.features.dataset import build_dataset
from recipes.g1.features.encoder import FIELDS, KINEMATICS, Encoder, read_quantities
from recipes.g1.rl import floor_env, ppo, upright_env
from recipes.g1.rl.agile_env import AgileEnv
from recipes.g1.rl.environment import Environment

_KEYS = "keys.pt"
_MIRRORS = {"upright": upright_env.MIRRORS, "agile": upright_env.MIRRORS, "floor": floor_env.MIRRORS}


class Progress(NamedTuple):
    """How far a stage has come."""

    stage: str
    done: int
    total: int
    figures: dict[str, float]


def run_pipeline(config: Config, work: Path, out: Path) -> Iterator[Progress]:
    """Trains in the folder `work`, and writes the bundle `out`."""
    check_destination(out)
    if work.resolve().is_relative_to(out.resolve()):
        raise ConfigError("the folder for checkpoints must be outside the bundle")
    _claim(work, config)
    torch.set_num_threads(1)  # the networks are small, and the physics uses every core
    yield from train_controller(config, work)
    yield from train_model(config, work, out)


def train_controller(config: Config, work: Path) -> Iterator[Progress]:
    """The paths to the floor, and the controller's three networks."""
    search = path_search.search(work / _KEYS, config.search_population, config.search_generations, config.seed)
    for done, figures in search:
        yield Progress("paths", done, len(KEYS), figures)
    table = path_search.load_table(work / _KEYS)

    ranges = config.randomisation
    problems: dict[str, Callable[[np.random.Generator], Environment]] = {
        "upright": lambda rng: upright_env.UprightEnv(config.upright.robots, rng, ranges, config.upright_rewards),
        "agile": lambda rng: AgileEnv(config.agile.robots, rng, ranges, config.agile_rewards),
        "floor": lambda rng: floor_env.FloorEnv(config.floor.robots, rng, ranges, config.floor_rewards, table),
    }
    for name, settings in config.networks.items():
        for done, figures in ppo.train(problems[name], _MIRRORS[name], settings, work / f"{name}.pt", config.seed):
            yield Progress(name, done, settings.steps, figures)


def load_controller(config: Config, work: Path) -> tuple[Controller, Config]:
    """The controller in `work`, and `config` with the steps that its networks have really trained for."""
    networks = {}
    steps = {}
    for name, settings in config.networks.items():
        networks[name], steps[name] = ppo.load_actor(_MIRRORS[name], settings, work / f"{name}.pt")
    table = path_search.load_table(work / _KEYS)
    return Controller(networks["upright"], networks["agile"], networks["floor"], table), config.with_steps(**steps)


def train_model(config: Config, work: Path, out: Path) -> Iterator[Progress]:
    """All that builds on the controller. The fits take a minute or two each, so they start again and do not resume."""
    controller, config = load_controller(config, work)
    # The data of a less trained controller is of no use, so its file is named by the steps.
    version = "-".join(str(settings.steps) for settings in config.networks.values())

    path = work / f"rollouts-{version}.pt"
    for done in rollouts.collect(controller, config, path):
        yield Progress("rollouts", done, config.rollouts, {})
    data = build_dataset(path, config.dataset_states, config.seed)
    torch.manual_seed(config.seed)
    quantities = read_quantities(*map(torch.from_numpy, KINEMATICS.fields(data.states, FIELDS).values()))
    features = successor.Successor(Encoder(quantities[data.achieved], config.z_dim))
    for done, figures in successor.fit(features, data, quantities, config.successor_steps):
        yield Progress("features", done, config.successor_steps, figures)
    actor = Actor(features, as_tensor(data.commands[data.achieved]))

    path = work / f"trajectories-{config.upright.steps}.pt"
    for done in trajectories.collect(controller, config, path):
        yield Progress("trajectories", done, config.outcome_steps, {})
    gdsf = Gdsf(trajectories.load_trajectories(path))
    for done, figures in gdsf.fit(config.gdsf_steps):
        yield Progress("gdsf", done, config.gdsf_steps, figures)

    provenance = {"made_by": "python -m recipes.g1", "config": asdict(config)}
    export_bundle(Model(controller, actor, gdsf, data), config.buffer_states, out, provenance)
    yield Progress("export", 1, 1, {})


def _claim(work: Path, config: Config) -> None:
    """Refuses to resume from the checkpoints of another seed or configuration."""
    path = work / "run.json"
    identity = {"config": config.name, "seed": config.seed}
    if not path.exists():
        work.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(identity), encoding="utf-8")
    elif (found := read_json(path, dict[str, int | str])) != identity:
        raise ConfigError(f"{work} holds a run with {found}, not {identity}; choose another folder")
