"""A write replaces its file only once it is complete, and a read is bounded."""

import subprocess
import sys
from pathlib import Path

import pytest

from bfm_ros.errors import ConfigError
from bfm_ros.files import parse_yaml_data, read_json, read_yaml, replacing


def interrupt_halfway(path):
    path.write_text("half")
    raise KeyboardInterrupt


def test_a_file_is_replaced_only_by_a_complete_one(tmp_path):
    path = tmp_path / "task.json"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as partial:
        interrupt_halfway(partial)
    assert path.read_text() == "old"

    with replacing(path) as partial:
        partial.write_text("new")
        assert partial.name == path.name
        assert path.read_text() == "old"
    assert path.read_text() == "new"
    assert list(tmp_path.iterdir()) == [path]


def test_a_link_and_permissions_survive_and_a_new_file_has_the_usual_ones(tmp_path):
    real = tmp_path / "real"
    real.write_text("old")
    usual = real.stat().st_mode
    real.chmod(0o600)
    (tmp_path / "link.json").symlink_to(real)
    for name in ("link.json", "new.json"):
        with replacing(tmp_path / name) as partial:
            partial.write_text("new")
    assert (tmp_path / "link.json").is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("new", 0o600)
    assert (tmp_path / "new.json").stat().st_mode == usual


@pytest.mark.parametrize(
    ("name", "cause"), [(".", "it is a folder"), ("missing/a.json", "No such file"), ("/dev/full", "No space left")]
)
def test_a_place_that_cannot_be_written_is_named_with_the_cause(tmp_path, name, cause):
    with (
        pytest.raises(ConfigError, match=f"cannot write {tmp_path / name}: {cause}"),
        replacing(tmp_path / name) as new,
    ):
        new.write_text("new")


def test_a_read_only_file_is_kept(tmp_path):
    path = tmp_path / "kept"
    path.touch(0o444)
    with pytest.raises(ConfigError, match="read-only"), replacing(path):
        pass


def test_standard_output_is_written_to_and_the_file_behind_it_is_not_replaced(tmp_path):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    code = "from bfm_ros.files import replacing\nwith replacing('/dev/stdout') as new: new.write_text('new')"
    with log.open("a") as output:
        subprocess.run([sys.executable, "-c", code], stdout=output, check=True)
    assert log.read_text() == "earlier\nnew"


def read_data(path, schema):
    return parse_yaml_data(path, path.read_bytes(), schema, 1_000_000)


@pytest.mark.parametrize("read", [read_json, read_yaml])
def test_an_endless_file_is_refused(read):
    with pytest.raises(ConfigError, match="larger than 1,000,000 bytes"):
        read(Path("/dev/zero"), object)


@pytest.mark.parametrize("read", [read_yaml, read_data])
def test_yaml_has_no_octal_numbers_and_keeps_its_aliases(tmp_path, read):
    (tmp_path / "a").write_text("- &a [050000000, -010, 0, 00, 0x10, '007']\n- *a\n---\n")
    assert read(tmp_path / "a", object) == [[50_000_000, -10, 0, 0, 16, "007"]] * 2


@pytest.mark.parametrize("read", [read_yaml, read_data])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- &a0 [1]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "with its aliases written out"),
        ("- " * 100_000, "nested too deeply"),
        ("a: 1\n---\na: 2", "2 documents"),
        ("a:\n\tb: 1", "a, line 2: .*cannot start any token$"),
        ("{a: 1, a: 2}", "'a' appears twice"),
        ("[" + "x, " * 100 + "]", r"^\S+ 0: .* not 'x'; 1: .*; and 95 more$"),
    ],
    ids=["aliases", "depth", "documents", "a tab", "keys", "many problems"],
)
def test_yaml_that_would_mislead_or_take_long_is_refused(tmp_path, read, text, cause):
    (tmp_path / "a").write_text(text)
    with pytest.raises(ConfigError, match=cause):
        read(tmp_path / "a", list[float])
