"""The emergency stop holds while any source holds it."""

import random

import pytest

from bfm_ros.control.estop import REPEAT_TIME, EmergencyStop

BOTH = {"a": "/pendant", "b": "/console"}
# A message's id for the publisher that the graph lists under a name.
MIDDLEWARES = pytest.mark.parametrize("sender", [str, str.upper], ids=["Fast DDS", "Cyclone DDS"])


@pytest.fixture
def stop():
    stop = EmergencyStop()
    stop.update(BOTH, 0)
    return stop


def test_it_names_its_holder(stop):
    stop.hear(True, "a", 1, BOTH, 0)
    assert stop.fault.reason == "the emergency stop is pressed by /pendant"


@MIDDLEWARES
def test_only_its_own_source_releases_it_however_many_others_come_and_go(stop, sender):
    stop.hear(True, sender("a"), 1, BOTH, 0)
    stop.update(BOTH, 0.2)
    for second, other in enumerate("bcde", 1):
        stop.hear(False, sender(other), 2, BOTH | {other: "/other"}, 10 * second)
        stop.update(BOTH, 10 * second + 5)
        assert stop.fault
    stop.hear(False, sender("a"), 3, BOTH, 50)
    assert stop.fault is None


@MIDDLEWARES
def test_a_source_that_has_gone_holds_until_another_sends_false(stop, sender):
    left = {"b": "/console"}
    stop.hear(True, sender("a"), 1, BOTH, 0)
    stop.update(left, 1000)
    assert stop.fault
    stop.hear(False, sender("b"), 2, left, 1000)
    stop.update(left, 1000.1 + REPEAT_TIME)
    assert stop.fault is None


@MIDDLEWARES
def test_a_source_that_went_before_the_graph_was_first_read_can_be_released(sender):
    stop = EmergencyStop()
    left = {"b": "/console"}
    stop.hear(True, sender("a"), 1, left, 0)
    stop.hear(False, sender("b"), 2, left, 0)
    stop.update(left, REPEAT_TIME)
    assert stop.fault is None


@MIDDLEWARES
def test_a_late_copy_of_an_old_release_changes_nothing(stop, sender):
    for pressed, source, stamp in [(False, "a", 1), (True, "a", 2), (False, "b", 5), (False, "a", 1)]:
        stop.hear(pressed, sender(source), stamp, BOTH, 0)
    stop.update(BOTH, 10)
    assert stop.fault


@MIDDLEWARES
@pytest.mark.parametrize("seed", range(20))
def test_a_latching_source_holds_through_any_comings_and_goings_and_a_false_ends_what_is_left(sender, seed):
    rng = random.Random(seed)
    stop = EmergencyStop()
    latched = {}  # each existing publisher's latest value

    def step(now):
        if stop.in_doubt:
            stop.hear_latched([(sender(name), value) for name, value in latched.items()], len(latched), now)
        stop.update(dict.fromkeys(latched, "/node"), now)

    def send(name, pressed, now):
        latched[name] = pressed
        stop.hear(pressed, sender(name), round(now * 1e9), dict.fromkeys(latched, "/node"), now)

    for tick in range(300):
        if latched and rng.random() < 0.1:
            del latched[rng.choice(list(latched))]
        elif rng.random() < 0.2:
            send(rng.choice([*latched, f"p{tick}"]), rng.random() < 0.3, tick / 5)
        step(tick / 5)
        assert stop.fault or not any(latched.values())
    for name in [*latched, "last"]:
        send(name, False, 60)
    step(60.1 + REPEAT_TIME)
    assert stop.fault is None


def test_where_sources_cannot_be_told_apart_one_holds_by_repeating_itself(stop):
    for second in range(5):
        stop.hear_anonymous(True, BOTH, second)
        stop.hear_anonymous(False, BOTH, second + 0.1)
        stop.update(BOTH, second + 1)
        assert stop.fault
    stop.update(BOTH, 4.2 + REPEAT_TIME)
    assert stop.fault is None


def test_where_sources_cannot_be_told_apart_one_holds_by_having_latched_it(stop):
    stop.hear_anonymous(True, BOTH, 0)
    for second in range(60, 65):
        stop.hear_anonymous(False, BOTH, second)
        stop.update(BOTH, second + 0.2)
        stop.hear_latched([(None, True), (None, False)], 2, second + 0.2)
        assert stop.fault
    stop.hear_latched([(None, True), (None, False), (None, False)], 2, 65)  # one keeps its history, which ends in false
    stop.update(BOTH, 64.3 + REPEAT_TIME)
    assert stop.fault is None
