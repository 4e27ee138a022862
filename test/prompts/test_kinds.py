"""The text form of every kind of prompt."""

import json
import random

import numpy as np
import pytest

from bfm_ros import BfmError, ConfigError, PromptError
from bfm_ros.files import share_dir
from bfm_ros.prompts import kinds
from bfm_ros.prompts.kinds import KINDS, parse_prompt, split_tag
from bfm_ros.prompts.kinds.base import Context
from bfm_ros.prompts.kinds.vector import SavedTask
from bfm_ros.prompts.scene import Scene
from bfm_ros.robot.place import Place

EXAMPLES = [split_tag(kind.example)[1] for kind in KINDS]


@pytest.fixture
def context(engine):
    pose = engine.bundle.robot.column("default")
    return Context(engine, Scene(engine.bundle.kinematics.standing(pose), Place(0, 0, 0)), pose)


@pytest.mark.parametrize(("kind", "text"), [*zip(KINDS, EXAMPLES, strict=True)])
def test_each_kinds_example_is_of_that_kind_and_reads_back(kind, text):
    prompt = parse_prompt(text)
    assert type(prompt) is kind
    assert parse_prompt(prompt.text).text == prompt.text


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("Goal : a = 1, b = -0.5", "goal: a=1 b=-0.5"),
        ("goal: a:=1;b: -5e-1,", "goal: a=1 b=-0.5"),
        ("goal: {a: 1, b: \u2212.5}  # a comment", "goal: a=1 b=-0.5"),
        ("cmd_vel: 0.5,0,-1", "velocity: 0.5 0 -1"),
        ("\ufeffvelocity: [0.5, 0, -1] for 2s\r\n", "velocity: 0.5 0 -1 for 2 s"),
        ("VELOCITY: 5e-1; 0; -1", "velocity: 0.5 0 -1"),
        ("goal pose: (1, 2, 0) IN odom", "place: 1 2 0 in odom"),
        ("place: 1 2 0", "place: 1 2 0 in base_link"),
        ("motion: a, b\r\n1s: 0, 1  # up\r\n2 s: 1 1\r\nHold", "motion: a b; 1 s: 0 1; 2 s: 1 1; hold"),
        ("Hold: Goal: a=1", "hold: goal: a=1"),
        ("reward: walk", "walk"),
        ("walk  # speed: slow", "reward: walk  # speed: slow"),
    ],
)
def test_prompts_as_people_type_them(typed, clean):
    assert parse_prompt(typed).text == clean


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("plcae: 1 0 0", "unknown kind of prompt 'plcae'.*place"),
        ("velocity: 0,5 0 0", "decimal points"),
        ("place: 1 0", "X Y YAW"),
        ("place: nan 0 0", "finite"),
        ("goal: a=0,5", "decimal point"),
        ("hold: place: 1 0 0", "expected a reward or a goal"),
        ("check: " * 5000, "expected"),
        ("motion: /etc/passwd.yaml", "reads no files"),
        ("x" * 1_000_000, "limit is 2,000"),
    ],
    ids=lambda value: value[:20],
)
def test_malformed_text_is_refused_with_its_cause(text, reason):
    with pytest.raises(PromptError, match=reason):
        parse_prompt(text)


def test_damaged_text_raises_only_our_errors(context):
    rng = random.Random(0)
    pieces = [*":;,=#[]-. \n", "nan", "1e999", " in ", " for ", "hold", "\x00", "\u00e9"]
    for text in EXAMPLES[1:] * 40:
        at = rng.randrange(len(text))
        damaged = text[:at] + rng.choice(pieces) + text[at + rng.randrange(3) :]
        try:
            prompt = parse_prompt(damaged)
            prompt.resolve(context)
        except BfmError:
            continue
        assert parse_prompt(prompt.text).text == prompt.text


def test_a_tag_comes_first():
    assert split_tag(" [robot-1/a] walk") == ("robot-1/a", "walk")
    assert split_tag("[two words] walk") == ("", "[two words] walk")


def test_files_travel_as_text_without_loss(tmp_path):
    labels = np.random.default_rng(0).standard_normal(100).astype(np.float32)
    np.save(tmp_path / "labels.npy", labels)
    np.testing.assert_array_equal(parse_prompt(parse_prompt("labels.npy", tmp_path).text).labels, labels)
    wave = parse_prompt("motion: motions/wave.yaml", share_dir() / "config")
    assert parse_prompt(wave.text) == wave


def test_a_motion_file_may_end_as_ros2_topic_echo_ends_it(tmp_path):
    wave = share_dir() / "config" / "motions" / "wave.yaml"
    (tmp_path / "one.yaml").write_text(f"{wave.read_text()}---\n")
    (tmp_path / "two.yaml").write_text(f"{wave.read_text()}---\n" * 2)
    assert parse_prompt("one.yaml", tmp_path) == kinds.MotionPrompt.load(wave)
    with pytest.raises(ConfigError, match="2 documents"):
        parse_prompt("two.yaml", tmp_path)


def test_a_saved_task_is_its_exact_vector_and_only_for_its_model(context, engine, tmp_path):
    z = engine.velocity(0.4).z
    path = tmp_path / "task.json"
    SavedTask(task_format=1, model_id=engine.bundle.model_id, z=z.tolist()).write(path)
    np.testing.assert_array_equal(parse_prompt(kinds.VectorPrompt.load(path).text).resolve(context).z, z)

    saved = json.loads(path.read_text())
    path.write_text(json.dumps(saved | {"model_id": "8d8f9eb3a819084e"}))  # as an earlier release saved it
    np.testing.assert_array_equal(kinds.VectorPrompt.load(path).resolve(context).z, z)
    for change, error, reason in [
        ({"model_id": "other"}, PromptError, "saved for the model other"),
        ({"z": saved["z"][1:]}, PromptError, "numbers, but the model's have"),
        ({"z": [0] * len(z)}, PromptError, "must not be zero"),
        ({"task_format": 2}, ConfigError, "task_format"),
    ]:
        path.write_text(json.dumps(saved | change))
        with pytest.raises(error, match=reason):
            kinds.VectorPrompt.load(path).resolve(context)
