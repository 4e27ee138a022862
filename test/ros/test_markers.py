import pytest
from visualization_msgs.msg import Marker, MarkerArray


def test_markers_show_the_robot_its_task_and_its_goal(sim):
    node, arrays = sim.start("marker_node"), sim.record(MarkerArray, "bfm/markers", 1)

    def shown(name):
        return [marker for marker in arrays[-1].markers if marker.ns == name] if arrays else []

    heights = [marker.pose.position.z for marker in sim.wait(lambda: shown("robot"), "the robot")]
    assert (min(heights), max(heights)) == pytest.approx((0, 1.22), abs=0.1)

    sim.client.goal(["left_shoulder_pitch_joint"], [-2.6])
    ghost = sim.wait(lambda: shown("goal"), "the goal pose")
    assert max(marker.pose.position.z for marker in ghost) > 1.3
    sim.wait(lambda: "left_shoulder_pitch_joint" in shown("task")[0].text, "the task's name, once it runs")

    sim.client.goal_pose(2, -1, 0, frame="odom")
    sim.wait(lambda: [marker.type for marker in shown("goal")] == [Marker.ARROW], "the place")
    assert (shown("goal")[0].pose.position.x, shown("goal")[0].pose.position.y) == (2, -1)

    sim.call("bfm/stop")
    sim.wait(lambda: not shown("goal"), "the goal go away")
    node.terminate()
