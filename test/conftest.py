import json
import os
import resource
import shutil
import sys
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import pytest

from bfm_ros import Bundle, TaskEngine
from bfm_ros.cli.common import open_engine
from bfm_ros.cli.main import main

# Every ROS process that a test starts stays on loopback, in a domain that no real robot uses.
os.environ |= {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_DOMAIN_ID": str(1 + os.getpid() % 100)}
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"


@pytest.fixture(scope="session", autouse=True)
def _ros_home(tmp_path_factory):
    """Keeps the tests' logs and recordings out of the user's own, whose oldest would go to make room."""
    os.environ["ROS_HOME"] = str(tmp_path_factory.mktemp("ros_home"))


@pytest.fixture(scope="session")
def bundle():
    return Bundle()


@pytest.fixture(scope="session")
def engine(bundle):
    return TaskEngine(bundle, device="cpu")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "tasks.json").is_file():
        pytest.skip("the reference data is not beside the checkout")
    return folder


@pytest.fixture
def full_disk():
    """Within `with full_disk():`, every write past a file's first 1,000 bytes fails, in child processes too."""

    @contextmanager
    def full():
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    return full


@pytest.fixture
def copied(bundle, tmp_path):
    """A copy of the shipped bundle's folder, to damage."""
    return shutil.copytree(bundle.path, tmp_path / "bundle")


@pytest.fixture
def edit_manifest(copied):
    def edit(change):
        manifest = json.loads((copied / "manifest.json").read_text())
        change(manifest)
        (copied / "manifest.json").write_text(json.dumps(manifest))
        return copied

    return edit


open_recent_engine = lru_cache(maxsize=3)(open_engine)


def reuse_engine(model, method, solver, device, tasks, **options):
    """Loading takes longer than most commands, so they share an engine, unless it reads a test's own files."""
    load = open_engine if model or tasks else open_recent_engine
    return load(model, method, solver, device, tasks, **options)


@pytest.fixture
def bfm(monkeypatch, capsys):
    """Runs a command, checks its exit status, and returns what it printed."""
    for module in ("evaluate", "offline", "run"):
        monkeypatch.setattr(f"bfm_ros.cli.{module}.open_engine", reuse_engine)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["bfm", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        output = capsys.readouterr()
        assert stopped.value.code == status, output.err
        return output.err if status else output.out

    return run
