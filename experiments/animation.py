"""The README's animation: the two learned models side by side, each given new tasks as it moves.

MUJOCO_GL=osmesa python experiments/animation.py docs/images/robots.gif
gifsicle --batch -O3 --lossy=40 docs/images/robots.gif
"""

import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageSequence

from bfm_ros import Bundle, TaskEngine
from bfm_ros.sim.loop import ClosedLoop
from bfm_ros.sim.rollout import hold
from bfm_ros.sim.video import write_video

SECONDS = 2.4  # of each prompt
PROMPTS = {
    "g1_learned": ['walk(vx=0.6) * raise_arm(side="left")', "squat", "bow", "turn * t_pose"],
    "go2": ["trot", "still * lean", 'lift_foot(foot="front_right")', "turn * crouch"],
}


def film(model, path):
    """Its frames."""
    bundle = Bundle(model)
    engine = TaskEngine(bundle)
    loop = ClosedLoop(bundle, seeds=[0])
    runs = {text: hold(bundle, loop, SECONDS, engine.reward(text).context[None])[0] for text in PROMPTS[model]}
    write_video(path, bundle, [(text, run.states) for text, run in runs.items()])
    return [frame.convert("RGB") for frame in ImageSequence.Iterator(Image.open(path))]


with tempfile.TemporaryDirectory() as folder:
    films = [film(model, Path(folder, f"{model}.gif")) for model in PROMPTS]
frames = []
for left, right in zip(*films, strict=False):
    both = Image.new("RGB", (2 * left.width, left.height))
    both.paste(left)
    both.paste(right, (left.width, 0))
    frames.append(both.quantize(64, dither=Image.Dither.NONE))
milliseconds = 1000 * SECONDS * len(PROMPTS["go2"]) / len(frames)
frames[0].save(sys.argv[1], save_all=True, append_images=frames[1:], duration=milliseconds, loop=0)
