import numpy as np
import pytest

from bfm_ros import ConfigError

video = pytest.importorskip("bfm_ros.sim.video", reason="videos need the pictures extra")


@pytest.mark.parametrize("name", ["old.gif", "old.mp4"])
def test_a_video_on_a_full_disk_fails_and_leaves_the_older_one(bundle, tmp_path, monkeypatch, full_disk, name):
    noise = np.random.default_rng(0).integers(256, size=(video.HEIGHT, video.WIDTH, 3), dtype=np.uint8)
    monkeypatch.setattr(video, "_render", lambda *_: [video.Image.fromarray(noise)])  # this process has no renderer
    path = tmp_path / name
    video.write_video(path, bundle, [])
    older = path.read_bytes()
    with full_disk(), pytest.raises(ConfigError, match=f"cannot write {path}"):
        video.write_video(path, bundle, [])
    assert (path.read_bytes(), [*tmp_path.iterdir()]) == (older, [path])
