from types import SimpleNamespace

import torch

from bfm_ros.train.costs import CostTerms, Step
from bfm_ros.train.features import Setpoints
from bfm_ros.train.quantities import VX
from bfm_ros.train.schedule import Role


def test_leaving_the_floor_is_a_hop_unless_the_robot_runs_or_follows_a_motion(g1):
    cases = {  # the feet's clearance, the wanted speed, the speed, and whether the task is a held one
        "on one leg": ((0, 0.2), 0, 0, True),
        "hopping": ((0.02, 0.2), 0, 0, True),
        "skipping": ((0.02, 0.05), 0.5, 0.5, True),
        "running": ((0.02, 0.05), 1.8, 1.8, True),
        "stopping from a run": ((0.02, 0.05), 0, 1.8, True),
        "in a clip": ((0.02, 0.2), 0, 0, False),
    }
    clearance, wanted_speed, speed, holds = map(torch.tensor, zip(*cases.values(), strict=True))
    wanted, quantities = g1.features.quantities.rest.repeat(2, len(cases), 1)
    wanted[:, VX] = wanted_speed
    quantities[:, VX] = speed
    memory = g1.blank_memory(len(cases))
    schedule = SimpleNamespace(
        wanted=wanted,
        next_frame=wanted,
        given=Setpoints(wanted, 0 * wanted),
        holds=holds,
        role=torch.where(holds, Role.HOLD, Role.TRACK),
        led=torch.zeros_like(holds),
        arrived=torch.ones_like(holds),
        task_age=torch.ones(len(cases)),
        journeys=None,
    )
    still = {"torque": 0 * memory.action, "foot_vel": torch.zeros(len(cases), 2, 3), "air_time": 0 * clearance}
    step = Step(quantities, memory, memory.action, clearance=clearance, gap=1 + speed, drift=memory.trim, **still)
    hops = CostTerms(g1)(step, schedule)["hop"]
    assert [name for name, hop in zip(cases, hops, strict=True) if hop] == ["hopping", "skipping"]
