"""The settings under [crawl] and [fetch], and the papers' presets."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, SecretStr, field_validator, model_validator

from earmark.workspace.label_keys import strip_invisible
from earmark.workspace.schemas.datasets import Split
from earmark.workspace.settings_section import Seed, SettingsSection
from earmark.workspace.web_video_labels import LABELS as WEB_VIDEO_LABELS

Preset = Literal["weak-labels", "web-videos"]
PRESETS: dict[str, dict[str, Any]] = {
    "weak-labels": {"query": "{label} sound", "min_s": 0, "max_s": 240, "limit": 50},
    "web-videos": {"query": "{label} sound", "min_s": 3, "max_s": 600, "hours": 3.3},
}
DEFAULT_LIMIT = 50


def preset_rules(preset: object, given: dict[str, Any]) -> dict[str, Any]:
    """A preset's settings. A `limit` or `hours` of the user's replaces either of its quotas."""
    totals = {"limit", "hours"}
    replaced = totals if totals & given.keys() else set()
    return {key: rule for key, rule in PRESETS.get(str(preset), {}).items() if key not in replaced}


class CrawlSettings(SettingsSection):
    """What `earmark pipeline` crawls, and the defaults of `earmark crawl`."""

    labels: tuple[str, ...] = Field((), examples=[["dog bark", "siren"]])
    """The sounds to search for. With none, the preset web-videos brings its paper's."""
    source: str = "youtube"
    """A site's name, or a sandbox's URL."""
    preset: Preset | None = Field(None, examples=["web-videos"])
    """A paper's rules for the query, lengths and quota: weak-labels or web-videos."""
    query: str = "{label} sound"
    """What to search for."""
    min_s: float = Field(3, ge=0)
    """Skip videos shorter than this."""
    max_s: float = Field(600, gt=0)
    """Skip videos longer than this."""
    limit: int | None = Field(None, gt=0, examples=[DEFAULT_LIMIT])
    """Videos per label, in all. 50 when none of limit, hours and nightly is set."""
    hours: float | None = Field(None, gt=0, examples=[2.0])
    """Hours of audio per label, in all."""
    nightly: int | None = Field(None, gt=0, examples=[200])
    """New videos per date, spread evenly over the labels."""
    split: Split | None = Field(None, examples=["train"])
    """Put every video in one split, instead of splitting them 60/20/20."""
    seed: Seed = 0
    """Seeds the assignment of splits."""

    @model_validator(mode="before")
    @classmethod
    def _start_from_preset(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if given.get("preset") == "web-videos" and given.get("labels", ()) in ((), []):
            given = given | {"labels": WEB_VIDEO_LABELS}
        return preset_rules(given.get("preset"), given) | given

    @field_validator("query")
    @classmethod
    def _names_the_label(cls, query: str) -> str:
        if "{label}" not in query:
            raise ValueError("should contain {label}")
        return query

    @field_validator("labels")
    @classmethod
    def _none_is_blank(cls, labels: tuple[str, ...]) -> tuple[str, ...]:
        labels = tuple(map(strip_invisible, labels))
        if not all(label.strip("_ \t\n") for label in labels):
            raise ValueError("should hold no blank label")
        return labels

    @model_validator(mode="after")
    def _lengths_are_in_order(self) -> "CrawlSettings":
        if self.min_s >= self.max_s:
            raise ValueError(f"should have min_s ({self.min_s:g}) below max_s ({self.max_s:g})")
        return self


class FetchSettings(SettingsSection):
    """How downloads are made."""

    workers: int = Field(8, gt=0, le=128)
    """Downloads at once."""
    per_hour: float | None = Field(None, gt=0, examples=[240])
    """Videos an hour from one source. Unset: YouTube 240, SoundCloud 600, others 3600."""
    timeout_s: float = Field(30, gt=0)
    """Give up on a connection that is silent for this long."""
    deadline_s: float = Field(1800, gt=0)
    """Give up on a download that takes this long in all."""
    attempts: int = Field(3, gt=0)
    """Tries at an item within one run."""
    backoff_s: float = Field(2, ge=0)
    """The wait before the second try. It doubles after that."""
    patience: int = Field(7, gt=0)
    """Dates on which an item may fail before earmark stops trying by itself."""
    max_s: float = Field(4 * 3600, gt=0)
    """Refuse items longer than this."""
    max_mb: float = Field(500, gt=0)
    """Refuse downloads larger than this."""
    cookies: Path | None = Field(None, examples=["cookies.txt"])
    """A cookies file in Netscape format, relative to the workspace. It is only read."""
    proxy: SecretStr | None = Field(None, examples=["socks5://user:password@host:1080"])
    """A proxy for searches and downloads."""
