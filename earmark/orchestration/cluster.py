"""Running shards on a Dask cluster, through prefect-dask. Only `machine.dask` imports this."""

import asyncio
import logging
import pickle
import pkgutil
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from ipaddress import ip_address
from queue import Empty, SimpleQueue
from typing import Any, TypeVar
from urllib.parse import urlsplit
from uuid import uuid4

import dask
from distributed import Future, KilledWorker, Security, rpc
from prefect import settings
from prefect.context import TaskRunContext
from prefect_dask.task_runners import DaskTaskRunner

from earmark.errors import EarmarkError
from earmark.orchestration import dask_worker
from earmark.orchestration.build import BUILD
from earmark.orchestration.jobs import Job
from earmark.orchestration.task import Shard, ShardTask, prefect_task
from earmark.progress import ProgressCallback, print_err
from earmark.workspace.crawl_settings import FetchSettings
from earmark.workspace.settings import NotifySettings

T = TypeVar("T")

_CONNECT_S = 10
_RPC_TIMEOUT_S = 120  # A worker's first reply waits for its imports, which may be slow.
_NO_WORKERS_S = 60  # Long enough for one that is being restarted.
_POLL_S = 1
_THEN_RETRY = "Then run `earmark retry`."
_BUILD_REFERENCE = "earmark.orchestration.build:BUILD"
# A run's list of clips passes the size at which Dask advises against sending data.
_DASK_CONFIG = {"distributed.admin.large-graph-warning-threshold": "1TB"}


@contextmanager
def connected(job: Job, address: str) -> Iterator["DaskExecutor"]:
    """Leaving the block, in whatever way, cancels the shards that are left."""
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # This module reports its errors.
    security = Security().get_connection_args("client")
    if address.startswith("tls:") and not security["ssl_context"]:
        raise EarmarkError(f"{address} needs certificates in Dask's configuration. {_THEN_RETRY}")
    if not asyncio.run(_is_a_scheduler(address, security)):
        raise EarmarkError(
            f"No Dask scheduler answers at {address}. Start it, or change machine.dask. "
            f"{_THEN_RETRY}"
        )
    runner = DaskTaskRunner(address=address, client_kwargs={"timeout": _CONNECT_S})
    with dask.config.set(_DASK_CONFIG), runner:
        cluster = DaskExecutor(job, address, runner)
        with cluster.prepared():
            yield cluster


async def _is_a_scheduler(address: str, security: dict[str, Any]) -> bool:
    """Checked first, since Dask's client hangs on a silent port, such as its dashboard's."""
    with suppress(Exception):  # Whatever else listens there may answer with anything.
        async with asyncio.timeout(_CONNECT_S), rpc(address, connection_args=security) as peer:
            return bool((await peer.identity())["type"] == "Scheduler")
    return False


class DaskExecutor:
    def __init__(self, job: Job, address: str, runner: DaskTaskRunner) -> None:
        # Workers download nothing and send no message, so they get no password or token.
        without_secrets = {"fetch": FetchSettings(), "notify": NotifySettings()}
        self._job = replace(job, settings=job.runtime_settings.model_copy(update=without_secrets))
        self._address, self._runner = address, runner
        self._client: Any = runner.client
        self._sentinel = job.workspace.locks / "attempts" / job.attempt
        self._name = f"earmark-{uuid4().hex}"
        self._workers_report = not _is_loopback(settings.PREFECT_API_URL.value())
        self.slots = 0

    @contextmanager
    def prepared(self) -> Iterator[None]:
        with self._handle_disconnection():
            self.slots = self._wait_for_workers()
            self._check_builds_and_workspace()
            self._client.register_plugin(
                dask_worker.PrefectReporting(self._workers_report), self._name
            )
        try:
            yield
        finally:
            if self._client.status == "running":
                with suppress(OSError):
                    self._call_scheduler("unregister_worker_plugin", _CONNECT_S, name=self._name)

    def run(
        self, task: ShardTask[T], shards: Sequence[Shard], advance: ProgressCallback
    ) -> Iterator[tuple[int, T]]:
        finished: SimpleQueue[int] = SimpleQueue()
        topic, progress = f"{self._name}-{task.fn.__name__}", [0.0] * len(shards)

        def on_progress(event: tuple[float, tuple[int, float]]) -> None:
            index, done = event[1]
            if done > progress[index]:  # A shard that is run again restarts from zero.
                advance(done - progress[index])
                progress[index] = done

        def on_done(index: int, _: Future[Any]) -> None:
            finished.put(index)

        running: dict[int, Any] = {}
        with (
            self._handle_disconnection(),
            self._worker_settings(),
            _without_stage_arguments(),
        ):
            self._client.subscribe_topic(topic, on_progress)
            for index, shard in enumerate(shards):
                call = pickle.dumps((task, (self._job, *shard.arguments)))
                remote = dask_worker.RemoteCall(call, self._sentinel, shard.reads, topic, index)
                named = prefect_task(dask_worker.run_remote, shard.name).with_options(
                    name=task.fn.__name__
                )
                running[index] = self._runner.submit(named, {"remote": remote})
                running[index].wrapped_future.add_done_callback(partial(on_done, index))
        while running:
            index = self._next_finished(finished)
            yield index, self._result(running.pop(index))

    def _next_finished(self, finished: SimpleQueue[int]) -> int:
        while True:
            with suppress(Empty):
                return finished.get(timeout=_POLL_S)
            with self._handle_disconnection():
                self._wait_for_workers()

    def _result(self, future: Any) -> Any:
        with self._handle_disconnection():
            try:
                state = future.wrapped_future.result()
            except KilledWorker:
                raise EarmarkError(
                    "One shard has killed several workers, most likely by running out of memory. "
                    f"See their logs, and give them more with --memory-limit. {_THEN_RETRY}"
                ) from None
            except Exception:
                # A worker that joined meanwhile may have been unable to load the task.
                self._check_builds_and_workspace()
                raise
        # Or Dask would compute it again, if the worker that holds it died.
        future.wrapped_future.release()
        return state.result()

    def _wait_for_workers(self) -> int:
        """Wait until there is a worker, and return the total number of threads."""
        deadline = time.monotonic() + _NO_WORKERS_S
        if not (threads := self._call_scheduler("ncores")):
            print_err(f"Waiting for a worker to join {self._address}")
        while not threads:
            if time.monotonic() > deadline:
                raise EarmarkError(
                    f"The Dask scheduler at {self._address} has no workers. Start one with "
                    f"`dask worker {self._address}`. {_THEN_RETRY}"
                )
            time.sleep(_POLL_S)
            threads = self._call_scheduler("ncores")
        return sum(threads.values())

    def _check_builds_and_workspace(self) -> None:
        """Builds are read with the standard library, so a process without earmark can reply."""
        try:
            build = self._client.run_on_scheduler(pkgutil.resolve_name, _BUILD_REFERENCE)
        except (ImportError, AttributeError) as error:
            build = error
        if problem := dask_worker.build_mismatch(build, BUILD):
            raise EarmarkError(f"The Dask scheduler at {self._address} {problem}")
        for address, build in self._call_workers(pkgutil.resolve_name, _BUILD_REFERENCE).items():
            if problem := dask_worker.build_mismatch(build, BUILD):
                raise EarmarkError(f"The worker at {address} {problem}")
        problems = self._call_workers(dask_worker.workspace_problem, self._sentinel)
        for address, problem in problems.items():
            if problem:
                raise EarmarkError(f"The worker at {address} {problem}")

    def _call_workers(self, *call: object) -> dict[str, Any]:
        """Each worker's result by its address, leaving out workers that have just died."""
        results = self._client.run(*call, on_error="return", callback_timeout=_RPC_TIMEOUT_S)
        return {worker: each for worker, each in results.items() if not isinstance(each, OSError)}

    def _call_scheduler(
        self, method: str, timeout_s: float = _RPC_TIMEOUT_S, **options: object
    ) -> Any:
        if self._client.status != "running":
            raise ConnectionError
        call = getattr(self._client.scheduler, method)
        return self._client.sync(call, callback_timeout=timeout_s, **options)

    @contextmanager
    def _handle_disconnection(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            is_lost = isinstance(error, OSError) or self._client.status != "running"
            if isinstance(error, EarmarkError) or not is_lost:
                raise
            raise EarmarkError(
                f"The Dask cluster at {self._address} has stopped answering. What was finished "
                f"is kept. Start it again. {_THEN_RETRY}"
            ) from None

    def _worker_settings(self) -> AbstractContextManager[object]:
        """prefect-dask sends Prefect's settings along with each task.

        A server on loopback is out of reach from another host, so workers then leave it alone,
        and need no password for it.
        """
        if self._workers_report:
            return nullcontext()
        return settings.temporary_settings(
            {"client.server_version_check_enabled": False, "logging.to_api.enabled": False},
            restore_defaults={settings.PREFECT_API_KEY, settings.PREFECT_API_AUTH_STRING},
        )


def _without_stage_arguments() -> AbstractContextManager[object]:
    """prefect-dask sends the enclosing stage's context with each shard. Only its id is needed."""
    if not (stage := TaskRunContext.get()):
        return nullcontext()
    return stage.model_copy(update={"task": prefect_task(dask_worker.run_remote), "parameters": {}})


def _is_loopback(api: str) -> bool:
    host = urlsplit(api).hostname or ""
    with suppress(ValueError):
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    return host == "localhost"
