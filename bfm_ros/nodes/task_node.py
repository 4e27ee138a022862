"""task_node: prompts in, tasks out. A prompt is resolved as it arrives, and inferred and vetted on other threads."""

import importlib.util
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import pydantic
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import String

from bfm_ros.errors import ConfigError, PromptError
from bfm_ros.model.bundle import Bundle
from bfm_ros.prompts.kinds import parse_prompt
from bfm_ros.prompts.reference import PERIOD
from bfm_ros.ros.base import LATEST, STATUS, BfmNode, endpoint_name, status
from bfm_ros.ros.codecs import VELOCITY, Codec, codecs
from bfm_ros.ros.navigation import why_left_to_nav2
from bfm_ros.ros.parameters import TaskParameters
from bfm_ros.ros.robot_view import RobotView
from bfm_ros.ros.stamped import StampedSubscription, Stamps, to_steady
from bfm_ros.sim.engine import TaskEngine
from bfm_ros.tasking import throttle
from bfm_ros.tasking.director import Director, Envelope
from bfm_ros.tasking.job import Job
from bfm_ros.tasking.lease import HEARTBEAT, HOST, LEASE, Offer, Report, Snapshot
from bfm_ros.tasking.status import TaskState


class TaskNode(BfmNode[TaskParameters]):
    """Connects a `Director` to ROS."""

    def __init__(self) -> None:
        super().__init__("task_node", TaskParameters)
        settings = self.settings
        self._engine = TaskEngine(
            Bundle(settings.model),
            method=settings.method,
            solver=settings.solver,
            proposals=settings.proposals,
            weight=settings.weight,
            top=settings.top,
            anchor=settings.anchor,
            device=settings.device,
            tasks_file=settings.tasks_file,
            allow_floor=settings.allow_floor,
            rehearse=settings.rehearse,
            keep_pose=settings.keep_pose,
            adapt=settings.adapt,
            adapt_seconds=settings.adapt_seconds,
        )
        self._view = RobotView(self, self._engine.bundle)
        self._workers = (ThreadPoolExecutor(1), ThreadPoolExecutor(1))
        self._throttle = throttle.Throttle()
        self._director: Director = Director(
            self._engine,
            self._view.look,
            self._announce,
            self._send,
            limits=settings.limits,
            executors=self._workers,
            wake=self.create_guard_condition(lambda: self._director.poll()).trigger,
            queue_timeout=settings.queue_timeout,
        )
        self._last_report = time.monotonic()  # s
        self._logged: dict[int, tuple[TaskState, bool]] = {}  # each open job's state, and whether it has a warning
        self._mismatches: list[str] = []
        self._velocity_publishers: tuple[str, ...] = ()

        self._statuses = self.create_publisher(DiagnosticStatus, "bfm/task_status", STATUS)
        self._summaries = self.create_publisher(DiagnosticStatus, "bfm/task_summary", LATEST)
        self._offers = self.create_publisher(String, "bfm/_task", LATEST)
        self._reports = StampedSubscription(self, String, "bfm/_report", QoSProfile(depth=10), self._on_report)
        self.create_subscription(String, "bfm/_snapshot", self._on_snapshot, LATEST)
        self._codecs = codecs(settings)
        self._prompts = [
            StampedSubscription(
                self,
                codec.message_type,
                codec.topic,
                codec.qos,
                partial(self._on_prompt, codec),
                raw=bool(codec.unpack),
            )
            for codec in self._codecs
        ]
        self._trajectories = None
        if importlib.util.find_spec("control_msgs"):
            from bfm_ros.ros.trajectory_action import TrajectoryAction

            self._trajectories = TrajectoryAction(self, self._director, self._engine.bundle.kinematics)
        self.create_timer(PERIOD, self._step, clock=self.clock)
        self.create_timer(HEARTBEAT, partial(self._director.poll, repeat=True), clock=self.clock)
        self.create_timer(HEARTBEAT, self._beat, clock=self.steady)

        self.get_logger().info(f"ready: {len(self._engine.bundle.buffer):,} states encoded on {self._engine.provider}")
        if settings.task.strip():
            self._submit_first_task()

    def diagnose(self) -> tuple[bytes, str, dict[str, Any]]:
        """Warns if policy_node is silent, if the look-ahead is behind, or if someone's prompts cannot be heard."""
        self._inspect_graph()
        look_ahead = self._director.look_ahead
        values = {
            "provider": self._engine.provider,
            "task": self._director.summary()["prompt"] or "stand",
            "look_ahead_cpu_s": look_ahead.cpu_seconds,
            "prompts_throttled": self._throttle.refused,
        }
        if time.monotonic() - self._last_report > LEASE:
            return DiagnosticStatus.WARN, "; ".join(["policy_node does not answer", *self._mismatches]), values
        if problems := [*self._mismatches, *filter(None, [look_ahead.trouble])]:
            return DiagnosticStatus.WARN, "; ".join(problems), values
        return DiagnosticStatus.OK, "ready", values

    def close(self) -> None:
        """Gives every open prompt its final status, and has the robot stand."""
        self._director.shut_down("task_node was shut down")
        for worker in self._workers:
            worker.shutdown()

    def _submit_first_task(self) -> None:
        try:
            job = self._director.submit(parse_prompt(self.settings.task), Envelope(never_expires=True))
        except PromptError as error:
            raise ConfigError(f"bad parameter task: {error}") from error
        if job and job.state is TaskState.REFUSED:
            raise ConfigError(f"bad parameter task: {job.reason}")

    def _on_prompt(self, codec: Codec, message: Any, stamps: Stamps | None) -> None:
        tag = codec.tag(message)
        try:
            prompt = codec.decode(codec.unpack(message) if codec.unpack else message)
        except PromptError as error:
            self._director.refuse(codec.describe(message), codec.kind, tag, str(error))
            return
        if not (prompt.streamed or prompt.only_ends or self._throttle.admits(time.monotonic())):
            self._director.refuse(prompt.describe(), prompt.keyword, tag, throttle.REFUSAL)
            report = f"{throttle.REFUSAL}; {self._throttle.refused} have been refused for that so far"
            self.get_logger().warning(report, throttle_duration_sec=1)
            return
        if codec.topic == self.settings.goal_pose_topic and (reason := why_left_to_nav2(self, codec.topic)):
            self._director.refuse(prompt.describe(), codec.kind, tag, reason)
            return
        publishers = self._velocity_publishers if codec.topic == VELOCITY else ()
        self._director.submit(prompt, Envelope(tag, to_steady(stamps.sent) if stamps else None, publishers=publishers))

    def _on_report(self, message: String, stamps: Stamps | None) -> None:
        try:
            report = Report.model_validate_json(message.data)
        except pydantic.ValidationError:
            self.get_logger().warning("ignored a malformed message on bfm/_report", throttle_duration_sec=5)
            return
        known = self._director.ledger.report
        if not stamps and known and known.epoch != report.epoch:
            for subscription in self._prompts:  # the executor would hand them over as if they came after the stop
                subscription.drain()
        if report.host == HOST:
            began = report.began
        else:
            began = report.began + stamps.received - stamps.source if stamps else time.time()
        self._last_report = time.monotonic()
        self._director.on_report(report, to_steady(began))

    def _on_snapshot(self, message: String) -> None:
        bundle = self._engine.bundle
        try:
            state, memory, tick = Snapshot.model_validate_json(message.data).inputs()
        except pydantic.ValidationError:
            self.get_logger().warning("ignored a malformed message on bfm/_snapshot", throttle_duration_sec=5)
            return
        model = bundle.kinematics.model
        if (state.qpos.size, state.qvel.size, memory.size) == (model.nq, model.nv, bundle.manifest.memory_size):
            self._view.on_snapshot(state)  # another model's is left out; policy_node refuses our tasks, and says so
            self._director.on_snapshot(state, memory, tick)

    def _step(self) -> None:
        if self._throttle.is_flooded(time.monotonic()):
            self._catch_up()
        self._view.poll()
        self._director.step(self.now())
        if self._trajectories:
            self._trajectories.step()

    def _catch_up(self) -> None:
        """The executor hands over one message at a time, which is too slow for a flood."""
        for codec, subscription in zip(self._codecs, self._prompts, strict=True):
            if subscription.drain():
                report = f"the queue of {codec.topic} is full, so some prompts may be lost and get no status"
                self.get_logger().warning(report, throttle_duration_sec=1)

    def _beat(self) -> None:
        ledger = self._director.ledger
        self._reports.drain()  # if this node was held up, they are waiting
        if time.monotonic() - self._last_report > LEASE:
            ledger.on_silence()
        ledger.expire()
        self._director.poll()
        self._summaries.publish(status("bfm/tasks", DiagnosticStatus.OK, "", self._director.summary()))

    def _send(self, offer: Offer) -> None:
        self._offers.publish(String(data=offer.model_dump_json()))

    def _announce(self, job: Job) -> None:
        level = getattr(DiagnosticStatus, job.level.value)
        self._statuses.publish(status("bfm/task", level, job.message, job.values(time.monotonic())))
        news = (job.state, bool(job.warning))
        if self._logged.pop(job.id, None) != news and job.reason != throttle.REFUSAL:
            line = f"task {job.id} {job.state.value}: {job.prompt[:120]!r} {job.message[:300]}"
            self.get_logger().info(line.rstrip())
        if not job.state.final:
            self._logged[job.id] = news

    def _inspect_graph(self) -> None:
        mismatches = [problem for codec in self._codecs for problem in self._unheard(codec)]
        for problem in mismatches:
            if problem not in self._mismatches:
                self.get_logger().warning(problem)
        self._mismatches = mismatches
        self._velocity_publishers = tuple(sorted(map(endpoint_name, self.publishers_of(VELOCITY))))

    def _unheard(self, codec: Codec) -> Iterator[str]:
        """DDS drops the messages of a publisher that does not match, in silence."""
        expected = codec.message_type.__name__
        for publisher in self.publishers_of(codec.topic):
            found = publisher.topic_type.rpartition("/")[2]
            best_effort = publisher.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT
            who = f"{endpoint_name(publisher)} publishes {codec.topic}"
            if found != expected and found in ("Twist", "TwistStamped") and codec.topic == VELOCITY:
                yield f"{who} as {found}, which is not heard; set stamped_cmd_vel to {str(found != 'Twist').lower()}"
            elif found != expected:
                yield f"{who} as {found}, which is not heard; the type is {expected}"
            elif best_effort and codec.qos.reliability == ReliabilityPolicy.RELIABLE:
                yield f"{who} as best effort, which is not heard; make that publisher reliable"
