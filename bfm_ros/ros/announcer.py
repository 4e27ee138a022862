"""What policy_node tells the other nodes and the operator."""

import json
import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from std_msgs.msg import String

from bfm_ros.control.faults import Fault, Severity, Source, gravest
from bfm_ros.control.modes import Mode
from bfm_ros.control.supervisor import Supervisor
from bfm_ros.model.bundle import Bundle
from bfm_ros.ros.base import LATCHED, BfmNode, fault_values, status
from bfm_ros.ros.parameters import PolicyParameters
from bfm_ros.tasking.lease import Lease, Report

STATUS_TOPIC = "bfm/status"


class Announcer:
    """Publishes the model, the lease's report, the status and the mode."""

    def __init__(self, node: BfmNode[PolicyParameters], bundle: Bundle, supervisor: Supervisor, lease: Lease) -> None:
        self.instance = str(time.time_ns())  # tells this policy_node from another, and sorts by age
        self._node = node
        self._supervisor = supervisor
        self._lease = lease
        self._model = String(data=json.dumps(bundle.info()))

        self._models = node.create_publisher(String, "bfm/model_info", LATCHED)
        self._reports = node.create_publisher(String, "bfm/_report", 10)
        self._statuses = node.create_publisher(DiagnosticStatus, STATUS_TOPIC, LATCHED)
        self._modes = node.create_publisher(String, "bfm/mode", LATCHED)
        self._told_report: Report | None = None
        self._told_mode: Mode | None = None
        self._told_faults: list[tuple[str, Severity]] = []
        self._models.publish(self._model)

    def overrule(self) -> None:
        """Publishes the model and the mode again, after another policy_node has published its own."""
        self._models.publish(self._model)
        self._modes.publish(String(data=self._supervisor.mode.value))

    def tell(self, repeat: bool = False) -> None:
        """Publishes what has changed, or with `repeat` all that others take as a heartbeat."""
        mode = self._supervisor.mode
        active = mode is Mode.ACTIVE
        report = self._lease.report(active, settling=active and bool(self._supervisor.tick.settling[0]))
        if repeat or report != self._told_report:
            self._reports.publish(String(data=report.model_dump_json()))

        faults = self._supervisor.faults(self._node.now())
        kinds = [(fault.source.value, fault.severity) for fault in faults]  # a reason's numbers change on every tick
        if repeat or mode is not self._told_mode or kinds != self._told_faults:
            self._statuses.publish(status(self._node.get_fully_qualified_name(), *self.describe(faults)))
        for fault, kind in zip(faults, kinds, strict=True):
            if mode.armed and kind not in self._told_faults:
                self._node.get_logger().warning(f"{fault.reason}; {fault.remedy}")

        if mode is not self._told_mode:
            self._modes.publish(String(data=mode.value))
            self._log_mode()
        self._told_report = report
        self._told_mode = mode
        self._told_faults = kinds

    def describe(self, faults: list[Fault]) -> tuple[bytes, str, dict[str, Any]]:
        """The level, message and values of the status, while these are the supervisor's faults."""
        supervisor = self._supervisor
        now = self._node.now()
        cause = supervisor.latched or gravest(faults)
        blocked = ""
        if supervisor.mode is Mode.FAULT:
            blocked = supervisor.why_not_reset(now)
        elif supervisor.mode is Mode.DAMPING:
            blocked = supervisor.why_not_arm(now)
        values = {
            "mode": supervisor.mode,
            **fault_values(cause),
            "blocked": blocked,
            "warnings": "; ".join(fault.reason for fault in faults if fault.severity < Severity.DAMP),
            "estop": next((fault.reason for fault in faults if fault.source is Source.EMERGENCY_STOP), ""),
            "can_get_up": not supervisor.why_not_get_up(now),
            "allow_floor": self._node.settings.allow_floor,
            "dry_run": self._node.settings.dry_run,
            "instance": self.instance,
        }
        if supervisor.latched:
            return DiagnosticStatus.ERROR, supervisor.latched.reason, values
        if cause:
            return DiagnosticStatus.WARN, f"cannot arm: {blocked}" if blocked else cause.reason, values
        return DiagnosticStatus.OK, supervisor.mode.value, values

    def _log_mode(self) -> None:
        if fault := self._supervisor.latched:
            self._node.get_logger().error(f"fault: {fault.reason}; {fault.remedy}")
        else:
            self._node.get_logger().info(self._supervisor.mode.value)
