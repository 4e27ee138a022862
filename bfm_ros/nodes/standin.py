"""g1_standin and go2_standin: MuJoCo behind a real robot's own messages, to try the bridge without the robot."""

import json
import time
from typing import Annotated, Any, Literal

import numpy as np
import pydantic
from diagnostic_msgs.msg import DiagnosticStatus
from std_msgs.msg import String

from bfm_ros.arrays import Array
from bfm_ros.control.modes import Mode
from bfm_ros.drivers.unitree import codec as unitree
from bfm_ros.drivers.unitree.g1 import G1
from bfm_ros.drivers.unitree.go2 import Go2
from bfm_ros.drivers.unitree.machine import Machine
from bfm_ros.errors import ConfigError, ControlError, explain
from bfm_ros.model.bundle import Bundle
from bfm_ros.robot.spec import Record
from bfm_ros.ros.base import LATCHED, SENSOR, BfmNode, Inbox, RateMeter
from bfm_ros.ros.parameters import SceneParameters
from bfm_ros.ros.unitree_messages import message_types
from bfm_ros.sim.plant import Plant

PERIOD = 0.002  # s, of both the physics and the state

_CATCH_UP = 10  # physics steps at most after a late timer
_FAULTY_MOTOR = 3  # a G1's left knee, and a Go2's front left hip
_REMOTE_HEADER = (0x55, 0x51)  # any bytes but zeros show that the remote is on

Button = Literal[unitree.BUTTONS]  # type: ignore[valid-type]
Temperature = Annotated[int, pydantic.Field(ge=0, le=1000)]  # C


class Condition(Record):
    """What `standin/condition` sets, as JSON. Whatever it leaves out is healthy."""

    buttons: list[Button] = []
    remote_off: bool = False
    hardware_type: Annotated[int, pydantic.Field(ge=0, le=255)] = 5
    temperature: Temperature | tuple[Temperature, Temperature] = 40  # of every sensor, or a G1's casing and winding
    motor_fault: Annotated[int, pydantic.Field(ge=0, le=0xFFFFFFFF)] = 0
    bad_crc: bool = False
    frozen: bool = False  # it repeats its last state
    release_code: Annotated[int, pydantic.Field(ge=0, lt=2**31)] = 0  # any other than 0 makes a release fail


class Standin(BfmNode[SceneParameters]):
    """It starts on a gantry, with Unitree's own controller said to be running."""

    def __init__(self, machine: Machine) -> None:
        super().__init__(f"{machine.name}_standin", SceneParameters)
        self._machine = machine
        self._types = types = message_types(machine.low_cmd.package)
        bundle = Bundle(self.settings.model or machine.name)
        if {*bundle.robot.joint_names} != {*machine.joints}:
            raise ConfigError(f"the stand-in needs a model with these joints: {', '.join(machine.joints)}")
        self._motors = [machine.joints.index(name) for name in bundle.robot.joint_names]  # of the model's joints
        self._plant = Plant(bundle, mjcf=self.settings.mjcf, timestep=PERIOD)
        self._plant.set_gantry(held=True)
        self._condition = Condition()
        self._controller = "ai"
        self._command = b""  # the one in force
        self._stiff = False
        self._policy_balances = False
        self._stepped = time.monotonic()  # s
        self._state = self._machine.low_state.encode(self._low_state())  # the latest
        self._rate = RateMeter()
        self._counts = {"commands": 0, "bad_commands": 0, "commands_before_release": 0}

        self._states = self.create_publisher(types.low_state, unitree.STATE_TOPIC, 10)
        self._responses = self.create_publisher(types.response, unitree.RESPONSE_TOPIC, 10)
        self._commands = Inbox(self, types.low_cmd, unitree.COMMAND_TOPIC, SENSOR, raw=True)
        self.create_subscription(types.request, unitree.REQUEST_TOPIC, self._on_request, 10)
        self.create_subscription(String, "standin/condition", self._on_condition, 10)
        self.create_subscription(String, "bfm/mode", self._on_mode, LATCHED)
        self.create_trigger("standin/hoist", self._hoist)
        self.create_timer(PERIOD, self._step, clock=self.steady)

    def diagnose(self) -> tuple[bytes, str, dict[str, Any]]:
        """Where the robot is, and what it has been sent."""
        x, y, z = self._plant.states.base_pos[0].tolist()
        values = {"lowstate_hz": self._rate.read(), "x": x, "y": y, "z": z, "stiff": self._stiff, **self._counts}
        return DiagnosticStatus.OK, f"controller: {self._controller or 'released'}", values

    def _step(self) -> None:
        for raw in self._commands.take():
            self._on_command(raw)
        due = int((time.monotonic() - self._stepped) / PERIOD)
        self._stepped += due * PERIOD
        self._plant.advance(min(due, _CATCH_UP))
        if not self._condition.frozen:
            self._state = self._machine.low_state.encode(self._low_state())
        self._states.publish(self._state[:-1] + bytes([self._state[-1] ^ self._condition.bad_crc]))
        self._rate.count()

    def _low_state(self) -> Array:
        state = self._plant.states
        condition = self._condition
        message = self._machine.low_state.new()
        if "mode_machine" in (message.dtype.names or ()):
            message["mode_machine"] = condition.hardware_type
        message["tick"] = round(self._stepped * 1000) % 2**32
        message["imu_state"]["quaternion"] = state.base_quat[0]
        message["imu_state"]["gyroscope"] = state.base_ang_vel[0]

        motors = message["motor_state"][: len(self._motors)]
        motors["q"][self._motors] = state.joint_pos[0]
        motors["dq"][self._motors] = state.joint_vel[0]
        motors["tau_est"][self._motors] = self._plant.torque[0]
        sensors = motors["temperature"]
        sensors[:] = np.resize(condition.temperature, sensors.shape[1:]).clip(max=np.iinfo(sensors.dtype).max)
        self._machine.motor_codes(motors)[_FAULTY_MOTOR] = condition.motor_fault

        if not condition.remote_off:
            held = [name in condition.buttons for name in unitree.BUTTONS]
            message["wireless_remote"][:4] = (*_REMOTE_HEADER, *np.packbits(held, bitorder="little"))
        return message

    def _on_command(self, raw: bytes) -> None:
        """The last command stays in force, because a real robot is not known to go limp when they stop."""
        self._counts["commands_before_release" if self._controller else "commands"] += 1
        if self._controller or raw == self._command:
            return
        try:
            command = self._machine.low_cmd.decode(raw)
            if not self._machine.accepts(command, self._low_state()):
                raise ControlError("is for another machine")
        except ControlError:
            self._counts["bad_commands"] += 1
            return
        self._command = raw
        motors = command["motor_cmd"][self._motors]
        kp = motors["kp"] * motors["mode"]
        kd = motors["kd"] * motors["mode"]
        self._plant.command(motors["q"], kp, kd)
        self._stiff = bool(motors["kp"].any())
        if self._stiff and self._policy_balances:  # as the operator, who lowers the robot when the policy starts
            self._plant.set_gantry(held=False)

    def _on_request(self, request: Any) -> None:
        response = self._types.response()
        response.header.identity = request.header.identity
        if request.header.identity.api_id == unitree.RELEASE_MODE:
            response.header.status.code = self._condition.release_code
            if not self._condition.release_code:
                self._controller = ""
        response.data = json.dumps({"form": "0", "name": self._controller})
        self._responses.publish(response)

    def _on_condition(self, message: String) -> None:
        try:
            self._condition = Condition.model_validate_json(message.data)
        except pydantic.ValidationError as error:
            self.get_logger().error(f"standin/condition: {explain(error)}")

    def _on_mode(self, message: String) -> None:
        self._policy_balances = message.data in (Mode.RISING, Mode.ACTIVE)

    def _hoist(self) -> str:
        self._plant.reset()
        self._plant.set_gantry(held=True)
        self._command = b""
        return "the robot is on the gantry"


def g1() -> Standin:
    """The node g1_standin."""
    return Standin(G1())


def go2() -> Standin:
    """The node go2_standin."""
    return Standin(Go2())
