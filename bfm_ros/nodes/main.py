"""The nodes' executables. They take over the signals before the slow imports, so an early Ctrl-C is clean too."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pkgutil import resolve_name
from types import FrameType
from typing import Any

NODES = {  # each one's module, and what makes it
    "task_node": "task_node:TaskNode",
    "policy_node": "policy_node:PolicyNode",
    "sim_node": "sim_node:SimNode",
    "unitree_bridge": "unitree_bridge:UnitreeBridge",
    "g1_standin": "standin:g1",
    "go2_standin": "standin:go2",
    "viewer_node": "viewer_node:ViewerNode",
    "marker_node": "marker_node:MarkerNode",
    "recorder_node": "recorder_node:RecorderNode",
}
STANDINS = ("g1_standin", "go2_standin")
CONTROL_LOOP = ("policy_node", "sim_node", "unitree_bridge", *STANDINS)
# From before their imports, these yield to the control loop. viewer_node does not, because it carries a stop.
NICENESS = {"task_node": 3, "recorder_node": 10, "marker_node": 10}
_IMPORT_NICENESS = 10  # on top of that, while policy_node and the driver are loading too
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
BAD_SETUP = 2  # the exit status of a node that could not start


def run(name: str) -> int:
    """Runs one of `NODES` until a signal comes, and returns the exit status."""
    _on_stop_signals(lambda *_: os._exit(0))  # a node that is still loading has nothing to undo
    os.nice(NICENESS.get(name, 0))
    os.environ["MUJOCO_GL"] = "disable"  # no node renders, and MuJoCo would look for OpenGL as it is imported
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the launch files do, for a node that is started alone

    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    from bfm_ros.errors import BfmError, ConfigError
    from bfm_ros.ros.isolation import apply_discovery, default_to_this_host, isolate
    from bfm_ros.ros.leaving import may_hang, or_be_killed
    from bfm_ros.ros.transport import avoid_shared_memory

    try:
        if name in STANDINS or os.environ.get("BFM_STANDIN"):
            isolate(os.environ)
        elif name == "sim_node":
            default_to_this_host(os.environ)
        else:
            apply_discovery(os.environ)
        if name in CONTROL_LOOP:
            avoid_shared_memory(os.environ, rclpy.get_rmw_implementation_identifier())
        rclpy.init(args=sys.argv, signal_handler_options=SignalHandlerOptions.NO)
        node = _import_node(name)()
    except BfmError as error:
        print(f"{name}: {error}", file=sys.stderr)
        return BAD_SETUP
    except RuntimeError as error:
        print(f"{name}: ROS could not start; check the arguments and the parameter file: {error}", file=sys.stderr)
        return BAD_SETUP

    # rclpy's own handlers would close the context before a node could send damping.
    signals: list[int] = []
    _on_stop_signals(lambda number, _: signals.append(number))
    executor = SingleThreadedExecutor()  # the multi-threaded one misses ticks
    executor.add_node(node)
    gc.freeze()  # a full collection of all that was imported would take longer than a tick
    try:
        while not signals:
            executor.spin_once(timeout_sec=0.1)
    except ConfigError as error:
        print(f"{name}: {error}", file=sys.stderr)
        return BAD_SETUP
    finally:
        node.close()
        _on_stop_signals(signal.SIG_IGN)  # Python restores the defaults as it exits
        executor.shutdown()
        with or_be_killed() if may_hang() else nullcontext():
            node.destroy_node()
            rclpy.shutdown()
    return 0


def _import_node(name: str) -> Any:
    """What makes the node. A niceness cannot be taken back, but on Linux it ends with the thread that took it."""
    niceness = _IMPORT_NICENESS if name in NICENESS else 0
    with ThreadPoolExecutor(1, initializer=os.nice, initargs=(niceness,)) as importer:
        return importer.submit(resolve_name, f"bfm_ros.nodes.{NODES[name]}").result()


def _on_stop_signals(handler: Callable[[int, FrameType | None], None] | signal.Handlers) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, handler)


def task_node() -> int:
    """The executable of that name."""
    return run("task_node")


def policy_node() -> int:
    """The executable of that name."""
    return run("policy_node")


def sim_node() -> int:
    """The executable of that name."""
    return run("sim_node")


def unitree_bridge() -> int:
    """The executable of that name."""
    return run("unitree_bridge")


def g1_standin() -> int:
    """The executable of that name."""
    return run("g1_standin")


def go2_standin() -> int:
    """The executable of that name."""
    return run("go2_standin")


def viewer_node() -> int:
    """The executable of that name."""
    return run("viewer_node")


def marker_node() -> int:
    """The executable of that name."""
    return run("marker_node")


def recorder_node() -> int:
    """The executable of the flight recorder."""
    return run("recorder_node")


if __name__ == "__main__":
    sys.exit(run(sys.argv.pop(1)))
