"""`pipeline --dry-run`: what tonight would do and why, with its downloads, time and disk."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
from rich.filesize import decimal

from earmark.datasets import catalog
from earmark.datasets.crawl_queries import warn_of_unmatched_keys
from earmark.errors import InputError
from earmark.flows.pipeline import derived_names
from earmark.maintenance.night_cost import Downloads, NightCost
from earmark.orchestration.jobs import Job, StaleOutput
from earmark.orchestration.launch import dry_run
from earmark.orchestration.nights import changed_settings, describe_changes
from earmark.orchestration.notifications import check_urls
from earmark.progress import inflect, pluralise
from earmark.report.terminal import print_out, print_table, table_of
from earmark.tasks.crawl import night_crawls
from earmark.workspace import versions
from earmark.workspace.versions import Version

log = logging.getLogger(__name__)

# The steps that follow the crawls, in order, with the settings that make each one out of date.
_SETTINGS_OF_STEP = {
    "mix": ("pipeline.background",),
    "expand": ("pipeline.pad_s",),
    "corrupt": ("pipeline.corruption_rate", "train.seed"),
    "clean": ("pipeline.clean", "pipeline.curated", "train.encoder"),
    "train": ("train.", "pipeline."),
    "evaluate": ("pipeline.test",),
    "report": (),
}
# The first step that is affected when another stage has work. For the rest, it is the first of all.
_STEP_OF_STAGE = {
    **dict.fromkeys(["check", "fetch", "encoder", "audit"], "clean"),
    "compare_versions": "evaluate",
}
_COLUMNS = pa.schema(dict.fromkeys(["stage", "makes", "why"], pa.string()))


@dataclass(frozen=True)
class _Step:
    stage: str
    makes: str
    why: str


def print_plan(job: Job) -> None:
    job = job.with_settings()
    _warn_of_idle_settings(job)
    changes, first_stale = changed_settings(job), _first_stale_stage(job)
    if changes:
        print_out(describe_changes(changes) + "\n")
    if not first_stale:
        print_out(f"The night of {job.night} has nothing to do: everything is up to date.")
        return

    workspace, config, cost = job.workspace, job.config.pipeline, NightCost(job)
    crawls = {crawl.spec.name: cost.of_crawl(crawl) for crawl in night_crawls(job)}
    named = [config.dataset, *config.background, config.val, config.test, config.curated]
    imported = [catalog.find(workspace, name) for name in named if name and name not in crawls]
    fetch = cost.of_fetch(imported)
    steps = [
        *_crawl_steps(job, crawls, first_stale),
        *[_Step("fetch", "", pluralise(fetch.count, "pending download[s]"))] * bool(fetch.count),
        *_later_steps(job, first_stale, changes),
    ]
    print_out(f"The night of {job.night} would run:\n")
    print_table(table_of([vars(step) for step in steps], _COLUMNS))

    downloads, seconds, size = [*crawls.values(), fetch], None, 0.0
    if trains := any(step.stage == "train" for step in steps):
        histories = (versions.history(workspace, "dataset", name) for name in crawls)
        in_hand = [*imported, *(max(history) for history in histories if history)]
        size = cost.training_bytes(in_hand, downloads)
        seconds = cost.training_seconds(any(each.count for each in downloads))
    print_out()
    _print_costs(job, downloads, seconds if trains else 0, size)


def _warn_of_idle_settings(job: Job) -> None:
    """These mistakes do not stop a night, so they would go unnoticed."""
    warn_of_unmatched_keys(job.config.crawl, job.config.pipeline.background_searches)
    try:
        check_urls(job.runtime_settings.notify)
    except InputError as error:
        log.warning("%s", error)


def _first_stale_stage(job: Job) -> str | None:
    try:
        dry_run(job)
    except StaleOutput as stale:
        return stale.stage
    return None


def _crawl_steps(job: Job, crawls: Mapping[str, Downloads], first_stale: str) -> Iterator[_Step]:
    for name, downloads in crawls.items():
        stage = "crawl" if name == job.config.pipeline.dataset else "crawl_background"
        reasons = [
            *[f"its quota has room for {pluralise(downloads.n_new, 'video[s]')}"]
            * bool(downloads.n_new),
            *[pluralise(downloads.n_pending, "pending download[s]")] * bool(downloads.n_pending),
        ]
        if reasons or stage == first_stale:
            version = versions.next_version(job.workspace, "dataset", name)
            yield _Step(stage, str(version), "; ".join(reasons) or "its labels or rules changed")


def _later_steps(job: Job, first_stale: str, changes: Mapping[str, str]) -> Iterator[_Step]:
    """A dry run ends at the first stage with work. Those after it are taken to have some too."""
    workspace, config = job.workspace, job.config.pipeline
    made: dict[str, Version | None] = {
        stage: versions.next_version(workspace, "dataset", name)
        for stage, name in derived_names(config).items()
    }
    made |= {"train": versions.next_version(workspace, "run", config.run)}
    made |= {"evaluate": None, "report": None}
    order, first = list(_SETTINGS_OF_STEP), _STEP_OF_STAGE.get(first_stale, first_stale)
    for stage in filter(made.__contains__, order[order.index(first) if first in order else 0 :]):
        version = made[stage]
        if version and version.number == 1:
            why = "it has not been made yet"
        elif keys := [key for key in changes if key.startswith(_SETTINGS_OF_STEP[stage])]:
            why = f"{', '.join(keys)} {inflect(len(keys), '[has|have]')} changed"
        else:
            why = "it is out of date" if stage == first_stale else "if its input changes"
        yield _Step(stage, str(version or ""), why)


def _print_costs(
    job: Job, downloads: Sequence[Downloads], training_s: float | None, training_bytes: float
) -> None:
    count, size = sum(x.count for x in downloads), sum(x.bytes for x in downloads)
    to_get = f"up to {pluralise(count, 'item[s]')}, about {decimal(int(size))}"
    print_out(f"Downloads: {to_get if count else 'none'}.")

    download_s, times = sum(each.seconds for each in downloads), []
    if download_s:
        times.append(f"{_duration(download_s)} to download")
    if training_s is None:
        times.append(f"no night has timed training with {job.config.train.model} yet")
    elif training_s:
        times.append(f"{_duration(training_s)} for the rest, going by an earlier night")
    print_out(f"Time: {'; '.join(times) or 'little, with nothing to train'}.")

    needed, budget = size + training_bytes, job.disk_budget()
    left = f"{decimal(int(max(budget.bytes, 0)))} are left before {budget.limit}"
    warning = " That may be too little." * (needed > budget.bytes)
    print_out(f"Disk: about {decimal(int(needed))} more. {left}.{warning}")


def _duration(seconds: float) -> str:
    if seconds < 60:
        return "under a minute"
    if seconds < 2 * 3600:
        return f"about {pluralise(round(seconds / 60), 'minute[s]')}"
    return f"about {seconds / 3600:.1f} hours"
