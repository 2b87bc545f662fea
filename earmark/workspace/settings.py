"""Every setting, with its default and its meaning. `earmark init` writes them out from here."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import available_timezones

from pydantic import Field, SecretStr, field_validator, model_validator

from earmark.nn import registry
from earmark.nn.registry import AUTO_ENCODER, MODELS, ModelName, model_spec
from earmark.workspace.crawl_settings import CrawlSettings, FetchSettings
from earmark.workspace.settings_section import Seed, SettingsSection


def _recipe_default(name: str, **limits: Any) -> Any:
    """A setting whose default depends on the model and the recipe."""
    usual = MODELS["walnet"].recipes["default"]

    def default(given: dict[str, Any]) -> float:
        return model_spec(given["model"]).recipes.get(given["recipe"], usual)[name]

    return Field(default_factory=default, examples=[usual[name]], **limits)


class TrainSettings(SettingsSection):
    """How models are trained."""

    model: ModelName = "walnet"
    """walnet, piczak, probe (a linear probe on a frozen encoder), or your package.module:Class."""
    model_path: str | None = Field(None, examples=["../models"], exclude_if=lambda path: not path)
    """A folder, relative to the workspace, to search first for your own model's module."""
    encoder: str = Field(AUTO_ENCODER, min_length=1)
    """For probe, audit and clean: auto, a Hugging Face name, or a folder (from the workspace)."""
    recipe: Literal["default", "paper"] = "default"
    """For piczak, "paper" trains as published: large batches, constant rate, no augmentation."""
    epochs: int = _recipe_default("epochs", gt=0)
    """Passes over the training clips. The one with the best validation mAP is kept."""
    batch_size: int = _recipe_default("batch_size", ge=2)
    """Clips per batch, or for piczak segments per batch."""
    learning_rate: float = _recipe_default("learning_rate", gt=0)
    """The peak learning rate."""
    pooling: Literal["mean", "max"] = "mean"
    """How segment scores are pooled into a clip's score: mean or max."""
    false_alarms_per_hour: float = Field(15, gt=0)
    """For the linear probe: set its threshold to allow this many, over all its labels."""
    seed: Seed = 0
    """Seeds the weights and the order of clips."""

    @field_validator("model")
    @classmethod
    def _is_a_model(cls, model: str) -> str:
        if not registry.is_valid(model):
            raise ValueError(f"should be {registry.CHOICES}")
        return model

    @model_validator(mode="after")
    def _has_the_recipe(self) -> "TrainSettings":
        if self.recipe not in model_spec(self.model).recipes:
            reason = "which has none" if self.is_custom else "whose paper gives none"
            raise ValueError(f"should name no recipe for {self.model}, {reason}")
        return self

    @property
    def is_custom(self) -> bool:
        """Whether the model is a user's own."""
        return registry.is_custom(self.model)

    @property
    def run_params(self) -> dict[str, Any]:
        """The settings that affect this model's weights, and so belong in a run's key."""
        unused = set() if registry.takes_encoder(self.model) else {"encoder"}
        return self.model_dump(exclude={"model_path", "false_alarms_per_hour", *unused})


class PipelineSettings(SettingsSection):
    """The DAG that `earmark pipeline` runs: crawl or fetch, make a training set, train, test."""

    dataset: str = "web"
    """The dataset that is crawled. With no crawl.labels, an imported one that is fetched."""
    background_searches: tuple[str, ...] = Field((), examples=[["people talking", "room tone"]])
    """Also crawl these searches, as background (negatives)."""
    background_nightly: int | None = Field(None, gt=0, examples=[80])
    """Videos a night, shared among those searches. Unset: each has one label's quota."""
    background: tuple[str, ...] = Field((), examples=[["office"]])
    """Datasets of your own whose clips are added as background."""
    pad_s: float = Field(0, ge=0)
    """Widen the training clips by this many seconds on each side."""
    corruption_rate: float = Field(0, ge=0, le=100)
    """Add label noise to the training labels at this rate, in percent, as `corrupt` does."""
    clean: bool = False
    """Remove label noise and duplicates, and trim long clips to their sound, before training."""
    curated: str | None = Field(None, examples=["curated"])
    """For clean: a dataset with correct labels, whose training clips are trusted examples."""
    run: str = "tagger"
    """The name of the trained model."""
    val: str | None = Field(None, examples=["curated"])
    """Choose the epoch on this dataset's validation split, instead of the dataset's own."""
    test: str | None = Field(None, examples=["curated"])
    """Evaluate on this dataset's test split, as well as on the dataset's own."""

    @model_validator(mode="after")
    def _curated_is_used(self) -> "PipelineSettings":
        if self.curated and not self.clean:
            raise ValueError("should have clean = true, or no curated")
        return self


class DetectSettings(SettingsSection):
    """How scores become events."""

    thresholds: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field(
        {}, examples=[{"dog bark": 0.7}]
    )
    """Thresholds from 0 to 1 for some labels, in place of the run's own."""


class ScheduleSettings(SettingsSection):
    """When `earmark schedule` runs."""

    flow: Literal["pipeline", "crawl"] = "pipeline"
    """What runs each night: pipeline, or only its crawl."""
    cron: str = "0 2 * * *"
    """Minute, hour, day, month, weekday."""
    timezone: str = "UTC"
    """The time zone of cron, and of the date by which crawl.nightly is counted."""
    port: int = Field(4200, ge=1, le=65535)
    """The port of Prefect's UI, on 127.0.0.1."""

    @field_validator("timezone")
    @classmethod
    def _is_known(cls, timezone: str) -> str:
        if timezone != "UTC" and timezone not in available_timezones():
            raise ValueError("should be a name such as Europe/Paris")
        return timezone


class NotifySettings(SettingsSection):
    """Notifications of a failed night."""

    urls: tuple[SecretStr, ...] = Field((), examples=[["mailtos://user:password@example.org"]])
    """Apprise URLs, for mail, chat or a webhook. `earmark doctor --notify` tries them."""
    empty_nights: int = Field(3, gt=0)
    """Also notify after this many nights in a row with no new audio."""

    @field_validator("urls", mode="before")
    @classmethod
    def _takes_one_url(cls, urls: object) -> object:
        return [urls] if isinstance(urls, str) else urls


class MachineSettings(SettingsSection):
    """The hardware and disk space that earmark may use."""

    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    """Where models run: cpu, cuda, mps, or auto, which takes a GPU if one works."""
    workers: int | None = Field(None, gt=0, examples=[4])
    """Recordings decoded at once. Unset: one per core."""
    disk_budget_gb: float | None = Field(None, gt=0, examples=[100])
    """The largest size of the workspace, in GB."""
    min_free_gb: float = Field(1, ge=0)
    """Stop before the disk has less than this many GB free."""
    dask: str | None = Field(None, examples=["tcp://scheduler:8786"])
    """A Dask scheduler, whose workers then resample, compute features, detect and run studies."""

    @property
    def n_workers(self) -> int:
        return self.workers or os.cpu_count() or 1

    @field_validator("dask")
    @classmethod
    def _is_an_address(cls, address: str | None) -> str | None:
        if address is None:
            return None
        parts = re.fullmatch(r"(?:(?:tcp|tls)://)?(?:[\w.-]+|\[[\da-fA-F:]+\]):(\d{1,5})", address)
        if not (parts and 0 < int(parts[1]) < 2**16):
            raise ValueError("should be a scheduler's address, such as tcp://host:8786")
        return address


class JobConfig(SettingsSection):
    """The settings that shape results. A job records them, and `retry` goes by that record."""

    crawl: CrawlSettings = CrawlSettings()
    train: TrainSettings = TrainSettings()
    pipeline: PipelineSettings = PipelineSettings()

    def with_model_path(self, workspace_root: Path) -> "JobConfig":
        """Record the current directory if a user's model is there, so `retry` works from any."""
        train = self.train
        if not train.is_custom or train.model_path:
            return self
        module = train.model.partition(":")[0].replace(".", "/")

        def is_in(folder: Path) -> bool:
            return any(os.path.isfile(folder / f"{module}{end}") for end in (".py", "/__init__.py"))  # noqa: PTH113

        if is_in(workspace_root) or not is_in(Path()):
            return self
        train = train.model_copy(update={"model_path": str(Path.cwd())})
        return self.model_copy(update={"train": train})


class Settings(JobConfig):
    """All of earmark.toml: a job's config, and the settings that each attempt reads anew."""

    detect: DetectSettings = DetectSettings()
    fetch: FetchSettings = FetchSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    notify: NotifySettings = NotifySettings()
    machine: MachineSettings = MachineSettings()

    @property
    def job_config(self) -> JobConfig:
        return JobConfig(crawl=self.crawl, train=self.train, pipeline=self.pipeline)
