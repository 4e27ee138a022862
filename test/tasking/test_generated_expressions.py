"""Generated rewards and utilities, from the director through the lease to the tick."""

from collections import Counter

import numpy as np
import pytest
from rig import Rig

from bfm_ros import PromptError, TaskEngine
from bfm_ros.prompts.kinds import parse_prompt
from bfm_ros.prompts.scene import Scene
from bfm_ros.tasking.director import Director, Envelope

NUMBERS = ("0", "1", "-1", "0.3", "0.6", "400", "1e-30", "1e30")
FORMS = (
    "({} + {})",
    "({} - {})",
    "({} * {})",
    "({} / {})",
    "({} ** {})",
    "({} > {})",
    "near({}, {}, {})",
    "above({}, {}, {})",
    "between({}, {}, {}, {})",
    "ramp({}, {}, {}, {})",
    "min({}, {})",
    "sqrt({})",
    "exp({})",
    "atan2({}, {})",
)
ONCE_FATAL = ["(vx > 1) * between(height, 1, vx, 0.5)", "between(vx, 0.3, power / 400, 0.3)"]


def expression(rng, names, depth=3):
    if depth == 0 or rng.random() < 0.25:
        return rng.choice(names if rng.random() < 0.6 else NUMBERS)
    form = rng.choice(FORMS)
    return form.format(*(expression(rng, names, depth - 1) for _ in range(form.count("{}"))))


@pytest.mark.parametrize(("kind", "count"), [("utility", 150), ("reward", 15)])
def test_no_expression_breaks_the_tick_and_a_refused_one_leaves_the_task_alone(bundle, kind, count):
    rng = np.random.default_rng(0)
    names = bundle.gdsf.outcomes if kind == "utility" else ("base.vx", "base.z", "left_hand.z", "waist_yaw_joint.pos")
    rig = Rig(bundle)
    rig.activate()
    director = Director(
        TaskEngine(bundle.resampled(2000, seed=0), device="cpu", check=False),  # so that nothing screens the tasks
        sense=Scene,
        announce=lambda job: None,
        send=lambda offer: rig.lease.on_offer(offer, rig.now),
        clock=lambda: rig.now,
    )

    def run(ticks):
        for _ in range(ticks):
            director.on_report(rig.lease.report(active=True), began=0.0)
            director.on_snapshot(rig.readings.state, rig.supervisor.tick.memory, tick=0)
            director.poll(repeat=True)
            targets = rig.run(1)[0]
            assert rig.mode == "active"
            assert np.all((targets >= bundle.robot.column("lower")) & (targets <= bundle.robot.column("upper")))

    run(1)
    states = Counter()
    texts = [expression(rng, names) for _ in range(count)]
    for text in [*texts, *ONCE_FATAL] if kind == "utility" else texts:
        before = rig.lease.label
        try:
            job = director.submit(parse_prompt(f"{kind}: {text}"), Envelope(sent=rig.now))
        except PromptError:
            continue
        if job.state == "refused":
            assert rig.lease.label == before, text
        run(3)
        states[job.state.value] += 1
        assert "internal error" not in job.reason, text
        assert job.state in ("refused", "running") or (job.outcome == "failed" and not rig.has_task), text
    assert not rig.events
    assert min(states["running"], states["refused"]) >= count // 8, states
