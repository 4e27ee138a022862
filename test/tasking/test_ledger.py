"""Both ends of the task lease, with the messages carried by hand."""

import numpy as np
import pytest

from bfm_ros.tasking.job import Job
from bfm_ros.tasking.jobs import HoldJob
from bfm_ros.tasking.lease import Lease
from bfm_ros.tasking.ledger import Ledger
from bfm_ros.tasking.status import Level, TaskOutcome

STAND = np.zeros(2)
WALK = [1.0, 1.0]
HELD = [0.0, 2.0]


class Link:
    def __init__(self):
        self.now = 0.0
        self.began = 0.0
        self.history = []
        self.offers = []
        self.ledger = Ledger("model", self.announce, self.offers.append, clock=lambda: self.now)
        self.lease = Lease("model", STAND)

    def announce(self, job):
        self.history.append((job.id, job.state.value))

    def open(self, kind="reward", sent=None, **options):
        self.now += 0.01
        return self.ledger.open(
            (HoldJob if kind == "hold" else Job)("walk", kind, **options), self.now if sent is None else sent
        )

    def prompt(self, job=None):
        job = job or self.open()
        self.ledger.install(job)
        return job

    def stop(self, failed=False):
        self.now += 0.01
        self.began = self.now
        self.lease.cancel("fault" if failed else "stopped", failed)

    def exchange(self, active=True):
        for _ in range(3):
            kinds = [job.kind for job in self.ledger.installed]
            self.ledger.offer(WALK if "reward" in kinds else None, HELD if "hold" in kinds else None, repeat=True)
            while self.offers:
                self.lease.on_offer(self.offers.pop(0), self.now)
            self.ledger.on_report(self.lease.report(active), self.began)
        self.ledger.expire()

    @property
    def task(self):
        return self.lease.task[0].tolist()


@pytest.fixture
def link():
    link = Link()
    link.exchange()
    return link


def test_the_newest_prompt_wins_and_a_refusal_changes_nothing(link):
    for _ in range(2):
        link.prompt()
        link.exchange()
    link.ledger.refuse(link.open(), "unknown")
    link.exchange()
    assert link.history == [(1, "running"), (1, "superseded"), (2, "running"), (3, "refused")]
    assert link.task == WALK


def test_a_prompt_from_before_the_policy_started_waits_for_it():
    link = Link()
    link.prompt()
    link.began = link.now + 1
    link.exchange(active=False)
    assert link.history == [(1, "queued")]
    link.exchange()
    assert link.history == [(1, "queued"), (1, "running")]


def test_a_stop_counts_even_if_it_is_the_first_that_is_heard_of_the_policy():
    link = Link()
    link.prompt()
    link.stop()
    link.exchange()
    assert link.history == [(1, "queued"), (1, "done")]
    assert link.task != WALK


def test_silence_ends_the_task_and_a_mended_link_does_not_bring_it_back(link):
    job = link.prompt()
    link.exchange()
    link.lease.expire(0.9)
    assert link.task == WALK
    link.lease.expire(1.1)
    link.exchange()
    assert link.task != WALK
    assert (job.outcome, "heard nothing" in job.reason) == (TaskOutcome.FAILED, True)


def test_a_restarted_policy_does_not_resume_the_old_task(link):
    link.prompt()
    link.exchange()
    link.lease = Lease("model", STAND)
    link.exchange()
    assert link.task != WALK
    link.prompt()
    link.exchange()
    assert link.task == WALK


def test_a_stop_cancels_a_prompt_that_is_still_being_inferred(link):
    job = link.open()
    link.stop()
    link.prompt(job)
    link.exchange()
    assert link.task != WALK
    assert (link.history, job.outcome, job.level) == ([(1, "done")], TaskOutcome.CANCELLED, Level.OK)


def test_a_stop_cancels_a_prompt_that_was_sent_before_it_and_read_after_it(link):
    link.stop()
    link.exchange()
    link.prompt(link.open(sent=link.began - 0.02))
    link.exchange()
    assert (link.history, link.task != WALK) == ([(1, "done")], True)


def test_a_prompt_that_was_sent_after_a_stop_runs_although_it_overtook_the_report(link):
    link.stop()
    link.prompt()
    link.exchange()
    assert (link.history, link.task) == ([(1, "running")], WALK)


def test_a_prompt_of_unknown_age_does_not_outlast_a_stop(link):
    link.stop()
    link.prompt(link.ledger.open(Job("walk", "reward")))
    link.exchange()
    assert link.history == [(1, "done")]


def test_a_fault_fails_the_task(link):
    job = link.prompt()
    link.exchange()
    link.stop(failed=True)
    link.exchange(active=False)
    assert (job.outcome, job.level, job.message) == (TaskOutcome.FAILED, Level.WARN, "fault")


def test_a_hold_outlasts_a_stop_but_not_a_fault_that_a_stop_hides(link):
    hold = link.prompt(link.open("hold"))
    link.prompt()
    link.exchange()
    link.stop()
    link.exchange()
    assert (link.task, hold.state.value) == (HELD, "running")
    link.stop(failed=True)
    link.stop()
    link.exchange()
    assert (link.task, hold.state.value) == (STAND.tolist(), "done")


@pytest.mark.parametrize(("never_expires", "states"), [(False, ["queued", "done"]), (True, ["queued", "running"])])
def test_a_queued_prompt_expires_unless_it_is_the_launch_argument(link, never_expires, states):
    link.exchange(active=False)
    job = link.prompt(link.open(never_expires=never_expires))
    for link.now in (9.0, 11.0, 11.2):
        link.exchange(active=False)
    link.exchange()
    assert [state for _, state in link.history] == states
    assert ("expired" in job.reason, link.task == WALK) == (not never_expires, never_expires)


def test_a_slow_inference_does_not_replace_a_later_prompt(link):
    slow = link.open()
    link.prompt()
    link.prompt(slow)
    link.exchange()
    assert link.history == [(1, "superseded"), (2, "running")]


def test_an_idle_ledger_offers_to_stand_only_until_that_is_taken(link):
    job = link.prompt()
    link.exchange()
    link.ledger.finish(job, TaskOutcome.SUCCEEDED, "arrived")
    link.exchange()
    link.ledger.offer(None, None, repeat=True)
    assert (link.task, link.offers) == (STAND.tolist(), [])


def test_a_task_for_another_model_is_refused():
    link = Link()
    link.lease = Lease("other", STAND)
    link.exchange()
    job = link.prompt()
    link.exchange()
    assert link.task != WALK
    assert job.state.value == "refused"
    assert job.reason == "the task was inferred for model model, but the policy is other"
