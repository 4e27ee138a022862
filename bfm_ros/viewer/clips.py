"""Files that were dropped on a page. They are read on a thread, so that no stop waits for one."""

import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from bfm_ros.errors import BfmError, ConfigError
from bfm_ros.model.bundle import Bundle
from bfm_ros.prompts.clip_file import CLIP_SUFFIXES
from bfm_ros.prompts.kinds import MotionPrompt
from bfm_ros.viewer.requests import ClipRequest


class ClipReader:
    """Only the latest file counts."""

    def __init__(self, bundle: Bundle) -> None:
        self.name = ""  # of the file that is being read
        self._bundle = bundle
        self._executor = ThreadPoolExecutor(1)
        self._future: Future[str] | None = None

    def start(self, request: ClipRequest) -> None:
        """Begins to read it."""
        self.forget()
        self.name = request.name
        self._future = self._executor.submit(self._read, request)

    def forget(self) -> None:
        """Drops the file that is being read, if there is one."""
        if self._future:
            self._future.cancel()
        self._future = None
        self.name = ""

    def take(self) -> str | None:
        """The prompt's text, once it is ready. Raises `ConfigError` instead if the file is no clip."""
        future = self._future
        if not (future and future.done()):
            return None
        self.forget()
        return future.result()

    def _read(self, request: ClipRequest) -> str:
        suffix = next((suffix for suffix in CLIP_SUFFIXES if request.name.lower().endswith(suffix)), None)
        if not suffix:
            raise ConfigError(f"a clip's name ends in {', '.join(CLIP_SUFFIXES)}, and this is {request.name:.80}")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"clip{suffix}")
            try:
                path.write_bytes(request.data)
                return MotionPrompt.load(path, request.fps, self._bundle).text
            except (BfmError, OSError) as error:
                raise ConfigError(str(error).replace(str(path), request.name[:80])) from error
