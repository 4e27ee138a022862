import contextlib
import random
import re

import numpy as np
import pytest

from bfm_ros import ConfigError, PromptError
from bfm_ros.model.manifest import NamedTask
from bfm_ros.prompts.language import Language
from bfm_ros.prompts.library import load_languages

X = np.array([-1.0, 0.0, 0.5, 2.0])
VALUES = {"base.vx": X, "left_hand.z": X + 1, "right_hand.z": X + 2}
LANGUAGE = Language(
    VALUES,
    {
        "walk": NamedTask(reward="near(base.vx, vx, 1)", parameters={"vx": 0.5}),
        "lift": NamedTask(reward="{side}_hand.z * gain", parameters={"side": ["left", "right"], "gain": 1}),
        "twice": NamedTask(reward="x * x", parameters={"x": 1}),
        "loop": NamedTask(reward="loop"),
    },
)


def value(text):
    return LANGUAGE.compile(text)(VALUES)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("near(base.vx, 0, 1)", 0.1 ** (X**2)),
        ("near(base.vx, margin=2, target=0)", 0.1 ** ((X / 2) ** 2)),
        ("near(base.vx,0,1)", 0.1 ** (X**2)),
        ("above(base.vx, 0, 1)", [0.1, 1, 1, 1]),
        ("below(base.vx, 1, 1)", [1, 1, 1, 0.1]),
        ("between(base.vx, 0, 1, 1)", [0.1, 1, 1, 0.1]),
        ("(base.vx > 0) + (base.vx > 1)", [0, 0, 1, 2]),
        ("-(0 <= base.vx < 1)", [0, -1, -1, 0]),
        ("max(base.vx, 0, 0.2) - min(base.vx, 0)", [1.2, 0.2, 0.5, 2]),
        ("sqrt(abs(base.vx)) * exp(base.vx)", np.sqrt(abs(X)) * np.exp(X)),
        ("norm(base.vx, left_hand.z)", np.hypot(X, X + 1)),
        ("lift", X + 1),
        ("lift('right', 2)", 2 * X + 4),
        ("lift(side=right, gain=base.vx)", X * (X + 2)),
        ("walk(vx=1 - 0.5) * lift()", 0.1 ** ((X - 0.5) ** 2) * (X + 1)),
    ],
)
def test_values(text, expected):
    np.testing.assert_allclose(value(text), expected)


@pytest.mark.parametrize(
    "text",
    [
        '  walk( vx = 0.6 )*lift(side="left")\n',
        'walk(vx=0.6)\r\n\t* lift(side="left")',
        'walk(vx=0.6) \\\n * lift(side="left")',
        "Walk(VX=6e-1) * LIFT(side='Left')",
        'walk(vx=.6)  # not too fast :)\n * lift(side="left")  # wave',
        "\ufeffwalk(vx=0.6)\u00a0\u00d7 lift(side=\u201cleft\u201d)",
    ],
)
def test_text_as_people_type_it_means_the_same(text):
    np.testing.assert_array_equal(value(text), value('walk(vx=0.6) * lift(side="left")'))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "empty"),
        ("  # nothing", "empty"),
        ("walk(", "syntax error"),
        ("walk) * (lift", "syntax error"),
        ("walk\nlift", "syntax error"),
        ("walk\0", "syntax error"),
        ("wlak()", "unknown task or function 'wlak'.*walk"),
        ("base.vz", "unknown name 'base.vz'.*base.vx"),
        ("walk(speed=1)", r"wrong arguments for walk\(vx=0.5\).*speed"),
        ("walk(vx=1, vx=2)", "twice"),
        ("near(base.vx, 1)", r"near\(x, target, margin\).*margin"),
        ("near(base.vx, 1, 0)", "margin must be greater than 0"),
        ("between(base.vx, 2, 1, 1)", "low <= high"),
        ("lift(side='up')", "side must be one of: left, right"),
        ("near(base.vx, 0,6, 0.45)", "'0,6' looks like a decimal comma"),
        ("near(base.vx,0,6,0.45)", "decimal comma"),
        ("walk(vx=0,6)", "'0,6' looks like a decimal comma"),
        ("max(base.vx, 0,6)", "'0,6' looks like a decimal comma"),
        ("base.vx ^ 2", r"a power is \*\*"),
        ("base.vx * 2\u00b2", "not part of the task language"),
        ("walk and lift", r"Combine tasks with \*"),
        ("import os", "syntax error"),
        ("__import__('os')", "unknown task or function"),
        ("base.__class__", "unknown name"),
        ("base.vx.real", "not part of the task language"),
        ("(lambda: 1)()", "not part of the task language"),
        ("walk(**base.vx)", "wrong arguments"),
        ("9**9**9", r"limit of 1e\+30"),
        ("base.vx * 1e999", r"limit of 1e\+30"),
        ("base.vx * " + "9" * 400, r"limit of 1e\+30"),
        ("1+" * 500_000, "limit is 2,000"),
        ("(" * 900 + "1" + ")" * 900, "limit of 100 levels"),
        ("-" * 1900 + "1", "limit of 100 levels"),
        ("loop", "calls itself"),
        ("twice(" * 30 + "base.vx" + ")" * 30, "limit of 1,000 terms"),
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_refusals_name_the_cause(text, reason):
    with pytest.raises(PromptError, match=reason):
        value(text)


def test_random_arithmetic_agrees_with_python():
    rng = random.Random(0)

    def build(depth):
        if depth == 0:
            number = round(rng.uniform(0.5, 3), 2)
            return rng.choice([(str(number), number), ("base.vx", X)])
        (left, a), (right, b) = build(depth - 1), build(rng.randrange(depth))
        return rng.choice(
            [
                (f"({left} + {right})", a + b),
                (f"({left} - {right})", a - b),
                (f"{left} * {right}", a * b),
                (f"({left} / (1 + ({right}) ** 2))", a / (1 + b**2)),
                (f"min({left}, {right})", np.minimum(a, b)),
            ]
        )

    for _ in range(200):
        text, expected = build(4)
        np.testing.assert_allclose(value(text), expected, atol=1e-12, err_msg=text)


def test_random_text_is_a_number_or_a_refusal():
    rng, accepted = random.Random(1), 0
    pieces = [*"()()*-+/,.=<'[:#\\{ 1", "walk", "lift", "near", "base.vx", "0.5", "**", "side", "None", "1j", "\u00e9"]
    for _ in range(5000):
        with contextlib.suppress(PromptError):
            assert np.asarray(value("".join(rng.choices(pieces, k=rng.randint(1, 7))))).dtype == np.float64
            accepted += 1
    assert accepted > 50


TASKS = "Sneak: walk(vx=0.3) * crouch\nwave:\n  parameters: {side: [right, left]}\n  reward: raise_arm(side='{side}')\n"


@pytest.mark.parametrize(
    "data", [TASKS.encode(), TASKS.replace("\n", "\r\n").encode("utf-8-sig"), TASKS.encode("utf-16")]
)
def test_users_add_tasks_in_a_file(bundle, tmp_path, data):
    (tmp_path / "tasks.yaml").write_bytes(data)
    language = load_languages(bundle, tmp_path / "tasks.yaml").rewards
    assert language.compile("sneak * wave").quantities == ("base.vx", "base.vy", "base.wz", "base.z", "right_hand.z")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("a: wlak", "in the task 'a'.*walk"),
        ("a: walk\na: turn", "'a' appears twice"),
        ("a: walk\nA: turn", "'A' appears twice"),
        ("my task: walk", "'my task' cannot be a name"),
        ("near: walk", "'near' cannot be a name"),
        ("a: {rewrad: walk}", "rewrad"),
        ("a: [", "cannot read"),
    ],
)
def test_a_bad_task_file_is_refused_by_name(bundle, tmp_path, text, reason):
    (tmp_path / "tasks.yaml").write_text(text)
    with pytest.raises(ConfigError, match=reason):
        load_languages(bundle, tmp_path / "tasks.yaml")


def test_a_users_task_may_still_be_called_norm(bundle, tmp_path):
    (tmp_path / "tasks.yaml").write_text("norm: crouch")
    assert load_languages(bundle, tmp_path / "tasks.yaml").rewards.compile("norm").quantities == ("base.z",)


@pytest.mark.parametrize(
    ("text", "offer"),
    [
        ("wave your hand", "`raise_arm"),
        ("Raise right arm", r'ready to send: `raise_arm\(side="right"\)`'),
        ("jog", "`(run|walk)`"),
        ("please turn around!", "`turn`"),
        ("help", "bfm inspect"),
        ("stop", "bfm call bfm/stop"),
        ("get up", "bfm call bfm/get_up"),
        ("near(right_hand.z, 1.0)", r"near\(right_hand.z, 1.0, margin=0.1\)"),
        ("walk(speed=0.5)", r"walk\(vx=0.5\)$"),
    ],
)
def test_a_refusal_offers_what_to_send_instead(bundle, text, offer):
    language = load_languages(bundle).rewards
    with pytest.raises(PromptError, match=offer) as refusal:
        language.compile(text)
    if "ready to send" in str(refusal.value):
        for expression in re.findall("`(.*?)`", str(refusal.value)):
            assert language.compile(expression).quantities


@pytest.mark.parametrize("opening", [">", ">-", "|", '"', "'"])
@pytest.mark.parametrize("comment", ["", "  # slowly"])
def test_a_comment_in_a_task_over_several_lines_ends_with_its_line(bundle, tmp_path, opening, comment):
    closing = opening if opening in "\"'" else ""
    (tmp_path / "tasks.yaml").write_text(f"sneak: {opening}\n  sidestep(0.3){comment}\n  * crouch{closing}\n")
    assert {"base.vy", "base.z"} <= {
        *load_languages(bundle, tmp_path / "tasks.yaml").rewards.compile("sneak").quantities
    }


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("power", "send a utility"),
        ("walk * below(power, 100, 20)", "send a utility"),
        ("near(base.x, 2, 0.5)", "place: X Y YAW"),
        ("vx", r"it is base\.vx"),
    ],
)
def test_a_name_that_a_reward_cannot_read_says_what_works(engine, text, remedy):
    with pytest.raises(PromptError, match=remedy):
        engine.language.compile(text)


def test_tanh_and_log_work(engine):
    values = {"base.z": np.array([0.5])}
    assert engine.language.compile("tanh(base.z) + log(base.z)")(values) == pytest.approx(np.tanh(0.5) + np.log(0.5))
