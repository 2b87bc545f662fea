"""What a flow declares, and how it is found and run.

The flow NAME is the file `flows/NAME.py`. It holds a `Request` and a function marked `@flow`.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any, ClassVar, Generic, ParamSpec, TypeVar

from earmark.errors import BlockedError, CacheDeletedError, EarmarkError, InputError, TransientError
from earmark.orchestration.jobs import Job, StaleInputError
from earmark.progress import print_err
from earmark.workspace import WorkspaceDir
from earmark.workspace.settings import JobConfig
from earmark.workspace.settings_file import read_settings

Name = tuple[str, str]
"""A kind and a name, such as ("run", "tagger"). `NAME@N` ties it to one version."""

_MAX_RESTARTS = 25  # After so many, the job fails, and `retry` can finish it.


@dataclass(frozen=True)
class Request:
    """A flow's arguments, and all that `status` and `retry` know about the flow.

    Its fields are recorded with the job, so they must be JSON.
    """

    settings: ClassVar[tuple[str, ...]] = ()
    """The sections of earmark.toml that shape its results."""
    is_recurring: ClassVar[bool] = False
    """Whether it follows its data. `retry` then repeats it when new audio arrives."""

    @property
    def is_night(self) -> bool:
        """Whether it runs unattended. `status` and notifications then report how it ended."""
        return False

    def inputs(self, config: JobConfig) -> Iterable[Name]:
        """The datasets and runs that it reads. Removing one of them supersedes the job."""
        return ()

    def outputs(self, config: JobConfig) -> Sequence[Name]:
        """What it makes, with its main result first. A later job that makes that supersedes it."""
        return ()

    def print_summary(self, job: Job, result: Any) -> None:
        """What its command and `retry` print. `result` is what the flow returned."""

    def headline(self, job: Job) -> str:
        """Its result in a sentence or two, for the summary of a scheduled night."""
        return f"The {job.flow} is done."

    @classmethod
    def scheduled(cls, config: JobConfig) -> "Request":
        """The request that earmark.toml makes of this flow, for a night."""
        return cls()

    def check_night(self, workspace: WorkspaceDir, config: JobConfig) -> None:
        """Raise `InputError` if earmark.toml gives a night nothing to work on."""

    def check_new_versions(self, workspace: WorkspaceDir, config: JobConfig) -> None:
        """Raise `InputError` for a change that a night should not make without `--replace`."""

    def after_failed_night(self, workspace: WorkspaceDir) -> None:
        """Called once the failure is recorded. Its own errors are ignored."""

    def job(
        self, workspace: WorkspaceDir, config: JobConfig | None = None, *, replace: bool = False
    ) -> Job:
        """A new job for this request. With no `config`, it takes earmark.toml's."""
        return Job.new(workspace, _name_of(type(self)), config, replace=replace, **asdict(self))


R = TypeVar("R", bound=Request)
P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Flow(Generic[R]):
    request_type: type[R]
    fn: Callable[[Job, R], Any]

    def __call__(self, job: Job) -> Any:
        request = self.request_type(**job.arguments)
        if not job.uses_prefect:
            return self._with_restarts(job, request)
        import prefect

        return prefect.flow(
            name=job.flow,
            flow_run_name=f"{job.flow}-{job.id}",
            description=self.fn.__doc__,
            validate_parameters=False,
            persist_result=False,
        )(self._with_restarts)(job, request)

    def _with_restarts(self, job: Job, request: R) -> Any:
        """Each stage redoes only what is missing, so a flow can start over at little cost."""
        for _ in range(_MAX_RESTARTS):
            try:
                return self.fn(job, request)
            except (CacheDeletedError, StaleInputError) as error:
                print_err(f"{error} What is needed is made again.")
        return self.fn(job, request)


class SourceFaults(AbstractContextManager["SourceFaults"]):
    """Lets a flow go on when a source blocks it or is down, and fail only at the end of `with`."""

    def __init__(self) -> None:
        self.errors: list[EarmarkError] = []
        self.notes: list[str] = []
        """What was done all the same. These lines end the error's message."""

    def attempt(self, stage: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T | None:
        """The stage's result, or None if its source stopped it."""
        try:
            return stage(*args, **kwargs)
        except (BlockedError, TransientError) as error:
            self.errors.append(error)
            return None

    def combined(self) -> EarmarkError:
        """One error for them all. It is a block if any of them is."""
        lines = [line for error in self.errors for line in str(error).splitlines()]
        is_blocked = any(isinstance(error, BlockedError) for error in self.errors)
        kind = BlockedError if is_blocked else TransientError
        # Of a repeated line the last is kept, since each error ends with the same advice.
        return kind("\n".join([*reversed(dict.fromkeys(reversed(lines))), *self.notes]))

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, InputError):  # Such as too few clips, which the block may explain.
            self.notes.append(f"The rest could not be done with what has arrived: {error}")
        if self.errors and (error is None or isinstance(error, InputError)):
            raise self.combined()


_FLOWS: dict[str, Flow[Any]] = {}


def flow(request_type: type[R]) -> Callable[[Callable[[Job, R], Any]], Flow[R]]:
    """Declare the flow of this file. Its function calls stages, and passes their results on."""

    def declare(fn: Callable[[Job, R], Any]) -> Flow[R]:
        declared = _FLOWS[_name_of(request_type)] = Flow(request_type, fn)
        return declared

    return declare


def flow_named(name: str) -> Flow[Request]:
    if not (found := _find(name)):
        raise EarmarkError(f'This earmark has no flow "{name}". Use the one that started the job.')
    return found


def request_of(job: Job) -> Request:
    """A job whose flow is unknown here, as one from a fork is, declares nothing."""
    return found.request_type(**job.arguments) if (found := _find(job.flow)) else Request()


def _find(name: str) -> Flow[Request] | None:
    """Each flow is imported only when it is needed."""
    module = name.replace("-", "_")
    if module.isidentifier() and find_spec(f"earmark.flows.{module}"):
        import_module(f"earmark.flows.{module}")
    return _FLOWS.get(name)


def scheduled_job(workspace: WorkspaceDir, name: str) -> Job:
    """The job that earmark.toml asks of this flow now."""
    config = read_settings(workspace).job_config
    request = flow_named(name).request_type.scheduled(config)
    request.check_night(workspace, config)
    return request.job(workspace, config)


def datasets(*names: str | None) -> list[Name]:
    """For `inputs` and `outputs`. An optional dataset that was not given is left out."""
    return [("dataset", name) for name in names if name]


def _name_of(request_type: type[Request]) -> str:
    return request_type.__module__.rpartition(".")[2].replace("_", "-")
