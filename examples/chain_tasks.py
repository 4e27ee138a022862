"""Walk to a place, crouch there, and then raise both arms. Start `make sim`, then: python chain_tasks.py

It needs rclpy and standard messages only, and not this package.
"""

import time

import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from std_msgs.msg import String

rclpy.init()
node = rclpy.create_node("chain_tasks")
statuses = []  # not latched, so it holds only what follows our own prompts
node.create_subscription(DiagnosticStatus, "bfm/task_status", lambda status: statuses.append(status), 10)
rewards, places = node.create_publisher(String, "bfm/reward", 10), node.create_publisher(PoseStamped, "goal_pose", 10)


def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        rclpy.spin_once(node, timeout_sec=0.05)


def run(publisher, prompt, until):
    """Publishes a prompt, and waits until its task has the state `until`."""
    statuses.clear()
    publisher.publish(prompt)
    task = None
    while True:
        while not statuses:
            rclpy.spin_once(node)
        status = statuses.pop(0)
        values = {pair.key: pair.value for pair in status.values}
        if task is None and values["state"] in ("queued", "running", "refused"):  # others end the task before ours
            task = values["id"]
        if values["id"] == task:
            print(values["prompt"], values["state"], status.message)
            if values["state"] == until and status.level == DiagnosticStatus.OK:
                return
            if values["state"] not in ("queued", "running"):
                raise SystemExit(1)


print("waiting for task_node")
while not (rewards.get_subscription_count() and places.get_subscription_count()):
    spin(0.1)
spin(1)  # for task_node to discover us in turn

place = PoseStamped()
place.header.frame_id, place.pose.position.x = "base_link", 1.0
run(places, place, until="done")
for reward in ("crouch", "raise_arms", "stand"):
    run(rewards, String(data=reward), until="running")
    spin(2)
