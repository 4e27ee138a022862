"""Learning the teacher's actions: as a head start, and then as a pull on PPO."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from bfm_ros.train.actor import Actor
from bfm_ros.train.data.examples import Examples
from bfm_ros.train.progress import Progress

HUBER_WIDTH = 0.3  # of an action

_BATCH = 512
_PEAK_RATE = 1.5e-3
_REPORT_EVERY = 50  # batches


def imitation_loss(actor: Actor, examples: Examples, count: int) -> Tensor:
    """The actor's error on `count` random examples, half of them mirrored."""
    rows = torch.randint(len(examples.actions), (count,), device=examples.actions.device)
    observations, actions, whole_body = (part[rows].float() for part in examples)
    half = count // 2
    observations[:half] = actor.columns.mirror(observations[:half])
    actions[:half] = actor.joints.mirror(actions[:half])
    counted = torch.ones_like(actions)
    counted[:, actor.upper_body] = whole_body
    errors = huber_loss(actor.network.quick(observations), actions, reduction="none", delta=HUBER_WIDTH)
    return (counted * errors).mean()


def imitate(actor: Actor, examples: Examples, epochs: float) -> Iterator[Progress]:
    """Fits the actor's network to `examples`."""
    steps = round(epochs * len(examples.actions) / _BATCH)
    optimiser = torch.optim.Adam(actor.network.parameters(), fused=True)
    for step in range(1, steps + 1):
        optimiser.param_groups[0]["lr"] = _PEAK_RATE * min(20 * step / steps, 1.02 - step / steps)
        with torch.enable_grad():
            loss = imitation_loss(actor, examples, _BATCH)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if step % _REPORT_EVERY == 0 or step == steps:
            yield Progress("imitation", step, steps, {"loss": loss.item()})
