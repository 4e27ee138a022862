"""The record of what runs, under random prompts, stops and answers of the two workers, in any order."""

import itertools
from collections import Counter, deque
from concurrent.futures import Future

import numpy as np
import pytest

from bfm_ros import PromptError
from bfm_ros.prompts.kinds import parse_prompt
from bfm_ros.prompts.reference import Part
from bfm_ros.prompts.scene import Scene
from bfm_ros.robot.place import Place
from bfm_ros.sim.hazards import Hazard
from bfm_ros.tasking.director import Director, Envelope
from bfm_ros.tasking.lease import Lease
from bfm_ros.tasking.look_ahead import Look

PROMPTS = (
    *("stand", "crouch", "wlak", "goal: waist_yaw_joint=0.3", "utility: vx", "hold: carry", "hold:", "cancel:"),
    *("velocity: 0.3 0 0 for 1 s", "velocity: 0 0 0", "place: 1 0 0", "check: crouch", "check: place: 1 0 0"),
    *("left_hand: 0.3 0.2 1", "left_hand: 0.3 0.2 1.3", "motion: right_elbow_joint; 0.2 s: 1.1; hold"),
)


class Scripted:
    """An executor whose work is never done: the test makes up each answer, and chooses when it comes."""

    def __init__(self):
        self.queue = deque()

    def submit(self, work, *arguments):
        self.queue.append((Future(), arguments[0]))
        return self.queue[-1][0]


class World:
    def __init__(self, engine, seed):
        self.rng = np.random.default_rng(seed)
        self.now = 0.0
        self.last_stop = -1.0
        self.finals = Counter()
        self.seen = Counter()
        self.passed = set()  # the jobs that the look-ahead has let through
        self.task = engine.steer()
        self.state = engine.bundle.kinematics.standing(engine.bundle.robot.column("default"))
        self.memory = np.zeros((1, engine.bundle.manifest.memory_size), np.float32)
        self.lease = Lease(engine.bundle.model_id, engine.stand.context, len(engine.bundle.gdsf.outcomes))
        self.inferring = Scripted()
        self.looking = Scripted()
        self.director = Director(
            engine,
            lambda: Scene(self.state, Place(0, 0, 0)),
            self.on_status,
            lambda offer: self.lease.on_offer(offer, self.now),
            executors=(self.inferring, self.looking),
            clock=lambda: self.now,
        )
        self.report()

    def on_status(self, job):
        assert not self.finals[job.id], "a status follows the final one"
        self.finals[job.id] += job.state.final
        self.seen["taken back" if job.reason.startswith("taken back") else job.state.value] += 1

    def prompt(self):
        tag = self.rng.choice(["", "a", "b"])
        self.director.submit(parse_prompt(self.rng.choice(PROMPTS)), Envelope(tag, self.now))

    def stop(self):
        self.lease.cancel("stopped", failed=self.rng.random() < 0.3)
        self.last_stop = self.now

    def report(self):
        self.director.on_report(self.lease.report(active=True), self.last_stop)

    def tick(self):
        self.director.on_snapshot(self.state, self.memory, round(50 * self.now))
        self.director.step(self.now)

    def infer(self):
        if self.inferring.queue:
            future, _ = self.inferring.queue.popleft()
            future.set_result(self.task) if self.rng.random() < 0.85 else future.set_exception(PromptError("no"))
            self.director.poll()

    def look(self):
        if not self.looking.queue:
            return
        future, argument = self.looking.queue.popleft()
        safe = self.rng.random() < 0.8
        if hasattr(argument, "jobs"):
            future.set_result(Look(argument.jobs, None if safe else Hazard("fall", "fall", 1, 1, 0, Part.ALL)))
        else:
            future.set_result("" if safe else "unsafe")
            self.passed |= {self.director._vetting.current} if safe else set()
        self.director.poll()

    def check(self):
        ledger = self.director.ledger
        assert {*ledger.installed} <= {*ledger.jobs}
        assert not any(job.state.final for job in ledger.jobs)
        assert not any(one.parts & other.parts for one, other in itertools.combinations(ledger.installed, 2))
        assert all(job in self.passed or not job.needs_vetting for job in ledger.installed), "it starts unvetted"
        assert not any(job.dry_run for job in ledger.installed)
        if ledger.report.epoch == self.lease.report(active=True).epoch:
            assert all(job.sent > self.last_stop for job in self.director.plan.tasks), "it outlasts a stop"


@pytest.mark.parametrize("seed", range(3))
def test_every_prompt_gets_one_ending_and_only_vetted_ones_that_fit_together_run(engine, seed):
    world = World(engine, seed)
    events = {world.prompt: 4, world.stop: 0.3, world.report: 4, world.tick: 3, world.infer: 3, world.look: 7}
    for event in world.rng.choice([*events], 700, p=np.array([*events.values()]) / sum(events.values())):
        world.now += 0.03
        event()
        world.check()

    for _ in range(100):  # with no more prompts, none is left waiting
        world.now += 0.1
        for event in (world.infer, world.look, world.report):
            event()
    assert all(job.state == "running" for job in world.director.ledger.jobs)
    world.director.shut_down("the end")
    assert [world.finals[number] for number in range(1, max(world.finals) + 1)] == [1] * max(world.finals)
    assert {"running", "superseded", "done", "refused", "taken back"} <= {*world.seen}
