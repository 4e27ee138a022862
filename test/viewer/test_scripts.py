"""The page's scripts, as far as they need no browser."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from bfm_ros import viewer

PAGE = Path(viewer.__file__).with_name("page")


@pytest.mark.skipif(not shutil.which("node"), reason="the scripts' tests need Node.js 26")
def test_the_scripts_logic():
    command = ["node", Path(__file__).with_name("scripts.test.mjs")]
    run = subprocess.run(command, env=os.environ | {"PAGE_URL": PAGE.as_uri()}, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert re.search(r"pass [1-9]", run.stdout)


def test_the_page_names_no_other_host_and_writes_no_html():
    text = "".join(path.read_text() for path in PAGE.iterdir())
    assert set(re.findall(r"\w+://[^\s\"']+", text)) == {"http://www.w3.org/2000/svg"}  # a namespace, never fetched
    assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML|document\.write", text)
