"""The supervisor, the lease, the ledger and the watchdog together, under random events and late or lost messages."""

import json
from collections import Counter, deque

import numpy as np
import pytest
from rig import PERIOD, Rig, networks

from bfm_ros.control.estop import EmergencyStop
from bfm_ros.control.faults import Fault, Severity, Source
from bfm_ros.drivers.watchdog import CommandWatchdog
from bfm_ros.errors import ControlError
from bfm_ros.tasking.job import Job
from bfm_ros.tasking.ledger import Ledger
from bfm_ros.tasking.status import TaskOutcome

PENDANTS = {"a": "/a", "b": "/b"}
COMMAND_TIMEOUT = 0.08  # s


class Channel:
    """It keeps its messages in order. Now and then one is up to `delay` s late, and a share of them is lost."""

    def __init__(self, world, delay, loss=0.0):
        self.world = world
        self.delay = delay
        self.loss = loss
        self.queue = deque()

    def send(self, *message):
        rng = self.world.rng
        if rng.random() >= self.loss:
            self.queue.append((self.world.now + self.delay * rng.random() ** 30, message))

    def receive(self):
        while self.queue and self.queue[0][0] <= self.world.now:
            yield self.queue.popleft()[1]


class Listener:
    """One node's emergency stop, and what the test knows that it has been told."""

    def __init__(self, world, set_alarm):
        self.channel = Channel(world, delay=0.1)
        self.stop = EmergencyStop()
        self.set_alarm = set_alarm
        self.told = {}
        for pendant, pressed in world.pendants.items():  # they latch
            self.channel.send(pendant, pressed, world.stamp)

    @property
    def held(self):
        return any(self.told.values())

    def poll(self):
        for pendant, pressed, stamp in self.channel.receive():
            self.told[pendant] = pressed
            self.stop.hear(pressed, pendant, stamp, PENDANTS, self.channel.world.now)
            self.set_alarm("estop", self.stop.fault)


class World:
    """The three nodes' logic. The robot's joints go wherever the driver sends them."""

    def __init__(self, bundle, seed):
        self.bundle = bundle
        self.rng = np.random.default_rng(seed)
        self.now = 100.0
        self.seen = Counter()
        self.pendants = dict.fromkeys(PENDANTS, False)
        self.pose = bundle.robot.column("default")
        self.sent = {}  # when, for each prompt
        self.finals = Counter()
        self.jobs = []
        self.last_stop = -np.inf
        self.prompts = Channel(self, delay=0.5)
        self.offers = Channel(self, delay=0.5, loss=0.2)
        self.reports = Channel(self, delay=0.5, loss=0.2)
        self.commands = Channel(self, delay=0.1, loss=0.05)
        self.instances = 0
        self.start_driver()
        self.start_policy()
        self.start_task_node()

    @property
    def stamp(self):
        return round(self.now * 1e9)

    def start_driver(self):
        self.watchdog = CommandWatchdog(self.bundle.robot.joint_names, COMMAND_TIMEOUT)
        self.watchdog.on_model(json.dumps(self.bundle.info()))
        self.driver_stop = Listener(self, self.watchdog.set_alarm)
        self.last_command = -np.inf

    def start_policy(self):
        self.policy = Rig(self.bundle, allow_floor=False)
        self.policy_stop = Listener(self, self.policy.supervisor.set_alarm)
        self.instances += 1
        self.epoch = None
        self.last_targets = None
        self.last_stop = self.now
        self.report()

    def start_task_node(self):
        self.ledger = Ledger(self.bundle.model_id, self.on_status, self.offers.send, clock=lambda: self.now)
        self.inferring = []
        self.contexts = {}

    def restart_task_node(self):
        self.shut_down()
        self.prompts.queue.clear()
        self.reports.queue.clear()
        self.start_task_node()

    def shut_down(self):
        for job in list(self.ledger.jobs):
            self.ledger.finish(job, TaskOutcome.FAILED, "shut down")

    def on_status(self, job):
        assert not self.finals[job.prompt], "a status follows the final one"
        self.finals[job.prompt] += job.state.final

    def report(self):
        report = self.policy.lease.report(self.policy.mode == "active")
        if report.epoch != self.epoch:
            self.epoch = report.epoch
            self.epoch_began = self.now
        self.reports.send(report, self.epoch_began)

    def prompt(self):
        name = f"prompt {len(self.sent)}"
        self.sent[name] = self.now
        self.prompts.send(name)

    def stop(self):
        self.rng.choice([self.policy.supervisor.stop] * 4 + [self.policy.supervisor.damp])()
        self.last_stop = self.now

    def operate(self):
        """Presses whatever leads to the mode `active`, whether or not it is safe."""
        supervisor = self.policy.supervisor
        try:
            if supervisor.mode == "holding":
                supervisor.start()
            elif supervisor.mode == "fault":
                supervisor.reset(self.now)
            else:
                supervisor.arm(self.now)
                self.last_targets = None  # it starts from the measured pose
        except ControlError:
            self.seen["refusals"] += 1

    def press(self, pressed):
        pendant = self.rng.choice(list(PENDANTS))
        self.pendants[pendant] = pressed
        for listener in (self.policy_stop, self.driver_stop):
            listener.channel.send(pendant, pressed, self.stamp)

    def trouble(self):
        severity = Severity(self.rng.integers(1, 5))
        self.policy.supervisor.set_alarm("motor", Fault(Source.MOTOR, severity, "trouble", ""))
        self.policy.supervisor.set_alarm("motor", None)

    def step(self):
        events = [
            (0.08, self.prompt),
            (0.015, self.stop),
            (0.3, self.operate),
            (0.004, lambda: self.press(True)),
            (0.08, lambda: self.press(False)),
            (0.004, self.trouble),
            (0.002, lambda: self.policy.readings.on_imu(None, (0, 0, 0), "", self.now)),
            (0.002, self.start_policy),
            (0.002, self.start_driver),
            (0.003, self.restart_task_node),
        ]
        began = self.now
        for index in self.rng.permutation(len(events)):
            chance, event = events[index]
            if self.rng.random() < chance:
                self.now += 1e-4
                event()
                self.report()
        self.now = began + PERIOD
        self.step_task_node()
        self.step_policy()
        self.step_driver()

    def step_task_node(self):
        ledger = self.ledger
        readers = [self.read_reports, self.read_prompts]
        for index in self.rng.permutation(2):
            readers[index]()
        for job in [job for job in self.inferring if self.rng.random() < 0.2]:
            self.inferring.remove(job)
            scale = self.rng.choice([0.1, 1, 1e3, 1e38])
            stand = networks(self.bundle)[1]
            self.contexts[job] = (stand + scale * self.rng.uniform(-1, 1, stand.size)).tolist()
            ledger.install(job)
        ledger.expire()
        ledger.offer(self.contexts[ledger.installed[-1]] if ledger.installed else None, None, self.rng.random() < 0.2)

    def read_reports(self):
        for report, began in self.reports.receive():
            self.ledger.on_report(report, began)

    def read_prompts(self):
        for (name,) in self.prompts.receive():
            self.jobs.append(self.ledger.open(Job(name, "reward"), sent=self.sent[name]))
            self.inferring.append(self.jobs[-1])

    def step_policy(self):
        policy = self.policy
        robot = self.bundle.robot
        self.policy_stop.poll()
        for (offer,) in self.offers.receive():
            policy.lease.on_offer(offer, self.now)
        policy.now = self.now
        policy.joints["position"] = self.pose
        policy.report()
        targets = policy.supervisor.step(self.now)
        self.report()
        self.commands.send([] if targets is None else targets, str(self.instances))

        if policy.mode == "fault":
            self.last_stop = max(self.last_stop, self.epoch_began)
        if policy.mode == "active" and policy.has_task:
            self.seen["ticks with a task"] += 1
            assert self.sent[policy.lease.label] > self.last_stop, "it runs a prompt that was sent before a stop"
        if self.policy_stop.held:
            self.seen["ticks under an emergency stop"] += 1
            assert targets is None
        if targets is not None:
            assert np.all((targets >= robot.column("lower")) & (targets <= robot.column("upper")))
        if targets is not None and self.last_targets is not None:
            assert np.all(np.abs(targets - self.last_targets) <= robot.column("max_step") + 1e-6)
        self.last_targets = targets

    def step_driver(self):
        self.driver_stop.poll()
        for position, sender in self.commands.receive():
            self.watchdog.on_command(self.bundle.robot.joint_names, position, self.pose, self.now, sender)
            self.last_command = self.now
        targets = self.watchdog.targets(self.now)
        if self.driver_stop.held or self.now - self.last_command > COMMAND_TIMEOUT:
            assert targets is None
        if targets is not None:
            self.seen["stiff ticks"] += 1
            assert np.isfinite(targets).all()
            self.pose = targets
        trip = [fault for fault in self.watchdog.faults if fault.severity is Severity.DAMP]
        self.policy.supervisor.set_alarm("driver", trip[0] if trip else None)
        self.report()


@pytest.mark.parametrize("seed", range(4))
def test_every_promise_holds(bundle, seed):
    world = World(bundle, seed)
    for _ in range(1500):
        world.step()
    world.shut_down()
    assert {world.finals[job.prompt] for job in world.jobs} == {1}
    assert len(world.seen) == 4
    assert min(world.seen.values()) >= 20, world.seen
