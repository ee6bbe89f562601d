"""This module runs a batch on a Dask cluster, whose workers must see the same file paths."""

import logging
import uuid
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin

from headcount.core.errors import HeadcountError
from headcount.core.sources import Source
from headcount.jobs.batch import (
    TaskResult,
    install_job,
    killed_its_workers,
    run_task,
    uninstall_job,
)
from headcount.jobs.running import Job

# A scheduler that has not answered in this time is taken not to be there.
CONNECT_S = 10

log = logging.getLogger(__name__)


class _JobPlugin(WorkerPlugin):
    """Installs a job on each of the cluster's workers once, and on any that joins later."""

    def __init__(self, name: str, job: Job[Any]) -> None:
        self.name, self._job = name, job

    def setup(self, worker_: Any = None, **_: Any) -> None:  # type: ignore[override]
        install_job(self.name, self._job)

    def teardown(self, worker_: Any = None, **_: Any) -> None:  # type: ignore[override]
        uninstall_job(self.name)


class ClusterWorkers:
    """Runs a job's tasks through the scheduler at `address`, once it has a worker."""

    def __init__(self, job: Job[Any], address: str) -> None:
        self._address, self._name = address, f"headcount-{uuid.uuid4().hex}"
        try:
            client: Any = Client(address, timeout=CONNECT_S, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise HeadcountError(
                f"No Dask scheduler answers at {address}. Start one with: dask scheduler"
            ) from error
        client.register_plugin(_JobPlugin(self._name, job))
        if not client.nthreads():
            log.warning("%s has no workers yet. Start one with: dask worker %s", address, address)
            client.wait_for_workers(1)
        self._client, self.cores = client, max(sum(client.nthreads().values()), 2)

    def submit(self, source: Source) -> Any:
        try:
            return self._client.submit(run_task, self._name, source, Path.cwd(), pure=False)
        except (OSError, RuntimeError) as error:
            raise self._scheduler_gone() from error

    def result(self, source: Source, task: Any) -> TaskResult:
        try:
            return task.result()
        except KilledWorker:
            return killed_its_workers(source)
        except (CancelledError, OSError) as error:
            raise self._scheduler_gone() from error

    def close(self) -> None:
        with suppress(OSError, RuntimeError):
            if self._client.status == "running":
                self._client.unregister_worker_plugin(self._name)
            self._client.close()

    def _scheduler_gone(self) -> HeadcountError:
        return HeadcountError(f"The scheduler at {self._address} has gone. Carry on with --resume.")
