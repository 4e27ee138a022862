"""The flight recorder: it keeps the recent past, and writes it to a folder of bounded size."""

import os
import re
import shutil
import tempfile
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

from bfm_ros.errors import ConfigError
from bfm_ros.recording.bag import write_mcap
from bfm_ros.recording.history import History
from bfm_ros.recording.topics import Message

AFTERMATH = 2.0  # s after a fault that its file also holds, so that it shows the fall
_UNARMED_MODES = (None, "damping", "fault")
_MIN_ROOM = 1_000_000  # bytes that must be free, however little has been heard so far
_REMEDY = "free some space, or set record_folder"


def default_folder() -> Path:
    """Beside ROS's own logs."""
    return Path(os.environ.get("ROS_HOME") or "~/.ros", "bfm_recordings")


class FlightRecorder:
    """Keeps `seconds` before a fault and its `AFTERMATH`. Every `now` is s on one steady clock."""

    def __init__(self, folder: Path, seconds: float, max_bytes: float, namespace: str = "") -> None:
        self.folder = folder.expanduser().absolute()
        self._history = History(seconds + AFTERMATH)
        self._max_bytes = max_bytes
        self._namespace = namespace
        self._name_infix = "-".join(["", *filter(None, namespace.split("/")), ""])  # between the time and the cause
        self._own_name = re.compile(rf"\d{{8}}-\d{{6}}\.\d{{3}}{re.escape(self._name_infix)}(fault|request)\.mcap")
        self._mode: str | None = None
        self._driver_failed = False
        self._fault_time: float | None = None  # of the first fault that is not yet written

    def add(self, message: Message, now: float) -> None:
        """Keeps one message."""
        self._history.add(message, now)

    def on_mode(self, mode: str, now: float) -> None:
        """Notes a change to `fault`. One that was latched before the recorder started has no past to write."""
        if mode == "fault" and self._mode not in (None, "fault"):
            self._note_fault(now)
        self._mode = mode

    def on_driver(self, failed: bool, now: float) -> None:
        """Notes a driver that gives up on an armed robot. If policy_node has died, the mode never says `fault`."""
        if failed and not self._driver_failed and self._mode not in _UNARMED_MODES:
            self._note_fault(now)
        self._driver_failed = failed

    def take_fault(self, now: float) -> bool:
        """True once, when a fault's aftermath is over and it is time to save. Faults within it share that file."""
        due = self._fault_time is not None and now >= self._fault_time + AFTERMATH
        if due:
            self._fault_time = None
        return due

    def folder_problem(self) -> str:
        """Why no file could be written, or empty: better known before a fault than after."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.folder).close()
            free = shutil.disk_usage(self.folder).free
        except OSError as error:
            return f"cannot write a recording in {self.folder}: {error.strerror}; {_REMEDY}"
        if free < (needed := max(_MIN_ROOM, self._history.size)):
            return f"{self.folder} has {free / 1e6:.1f} MB free, and a recording may need {needed / 1e6:.1f}; {_REMEDY}"
        return ""

    def save(self, cause: Literal["fault", "request"]) -> Path:
        """Writes all that is kept, and then deletes the oldest files that do not fit. Raises `ConfigError`."""
        messages = self._history.messages()
        if not messages:
            raise ConfigError("nothing has been heard, so there is nothing to write")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            path = self._unused_path(cause)
            write_mcap(path, messages, self._namespace)
            self._prune(newest=path)
        except (OSError, ConfigError) as error:
            reason = getattr(error.__cause__ or error, "strerror", error)
            raise ConfigError(f"cannot write a recording in {self.folder}: {reason}; {_REMEDY}") from error
        return path

    def _unused_path(self, cause: str) -> Path:
        time = datetime.now()
        while True:
            stamp = time.strftime("%Y%m%d-%H%M%S.%f")[:-3]
            path = self.folder / f"{stamp}{self._name_infix}{cause}.mcap"
            if not path.exists():
                return path
            time += timedelta(milliseconds=1)

    def _note_fault(self, now: float) -> None:
        if self._fault_time is None:
            self._fault_time = now

    def _prune(self, newest: Path) -> None:
        """Only files with exactly this recorder's names count, so a renamed one and another robot's are safe."""
        own = (path for path in self.folder.iterdir() if self._own_name.fullmatch(path.name) and path != newest)
        older = sorted(own, key=lambda path: (path.lstat().st_mtime, path.name), reverse=True)
        # A robot's clock may start in 1970. The files' times must still give the order in which they were written.
        if older and (latest := older[0].lstat().st_mtime) >= newest.stat().st_mtime:
            os.utime(newest, (latest + 1, latest + 1))

        last_fault = next((path for path in [newest, *older] if path.name.endswith("-fault.mcap")), None)
        total = newest.stat().st_size
        for path in older:
            total += path.lstat().st_size
            if total > self._max_bytes and path != last_fault:
                path.unlink(missing_ok=True)
