"""One thread runs the model, on whatever clips are waiting."""

import logging
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Thread

from robustmix.audio import Samples
from robustmix.errors import first_line
from robustmix.recognizers import Model

logger = logging.getLogger(__name__)

_AT_ONCE = 32

Job = tuple[Samples, Future[str]]


class Batcher:
    """No clip waits for company: a batch is what came while the last one ran."""

    def __init__(self, model: Model) -> None:
        self._model, self._waiting = model, SimpleQueue[Job]()
        Thread(target=self._work, name="model", daemon=True).start()

    def submit(self, samples: Samples) -> Future[str]:
        self._waiting.put((samples, future := Future[str]()))
        return future

    def _work(self) -> None:
        while True:
            self._run([job for job in self._next() if job[1].set_running_or_notify_cancel()])

    def _next(self) -> list[Job]:
        jobs = [self._waiting.get()]
        while len(jobs) < _AT_ONCE and not self._waiting.empty():
            jobs.append(self._waiting.get())
        return jobs

    def _run(self, jobs: list[Job]) -> None:
        try:
            texts = self._model([samples for samples, _ in jobs]) if jobs else []
        except Exception as error:  # Anyone's model runs here, and the server must outlive it.
            if len(jobs) == 1:
                logger.error("%s failed: %s", self._model.name, first_line(error))
                jobs[0][1].set_exception(RuntimeError("the model failed on this audio"))
            # One bad clip must not fail the others.
            for job in jobs if len(jobs) > 1 else ():
                self._run([job])
            return
        for (_, future), text in zip(jobs, texts, strict=True):
            future.set_result(text)
