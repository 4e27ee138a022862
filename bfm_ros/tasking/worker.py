"""A queue in front of slow work, which is done for one job at a time while the running task goes on."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    from bfm_ros.tasking.job import Job

T = TypeVar("T")
Work = Callable[[threading.Event], T]  # it gives up once the event is set


class Inline(Executor):
    """Does work at once, on the caller's thread, for a simulation in which it takes no time."""

    def submit(self, work: Callable[..., T], /, *arguments: object, **options: object) -> Future[T]:
        """The future is already done."""
        future: Future[T] = Future()
        try:
            future.set_result(work(*arguments, **options))
        except Exception as error:
            future.set_exception(error)
        return future


class Worker(Generic[T]):
    """`prepare` gives a job's work when its turn comes, and `deliver` takes the result. Both run inside `poll`.

    The work runs on `executor`, which then calls `wake`.
    """

    def __init__(
        self,
        prepare: Callable[["Job"], Work[T]],
        deliver: Callable[["Job", Future[T]], None],
        executor: Executor,
        wake: Callable[[], None],
    ) -> None:
        self.waiting: list[Job] = []
        self.current: Job | None = None
        self._prepare = prepare
        self._deliver = deliver
        self._executor = executor
        self._wake = wake
        self._cancelled = threading.Event()
        self._future: Future[T] = Future()

    def has(self, job: "Job") -> bool:
        """Whether the job is waiting, or is being worked on."""
        return job is self.current or job in self.waiting

    def restart(self) -> None:
        """Throws away the work in hand, whose premises have changed, and does it again."""
        if self.current and not self._cancelled.is_set():
            self._cancelled.set()
            self.waiting.insert(0, self.current)

    def poll(self) -> None:
        """Delivers what is done, drops the jobs that have ended, and starts the next."""
        while True:
            self.waiting = [job for job in self.waiting if not job.state.final]
            if job := self.current:
                if job.state.final:
                    self._cancelled.set()
                if not self._future.done():
                    return
                self.current = None
                if not self._cancelled.is_set():
                    self._deliver(job, self._future)
            elif self.waiting:
                self.current = self.waiting.pop(0)
                self._cancelled = threading.Event()
                self._future = self._executor.submit(self._prepare(self.current), self._cancelled)
                self._future.add_done_callback(lambda _: self._wake())
            else:
                return
