"""The settings under [crawl] and [fetch], and the papers' presets."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    field_validator,
    model_validator,
)

from earmark.workspace.label_keys import label_key, strip_invisible
from earmark.workspace.schemas.datasets import Split
from earmark.workspace.settings_section import Seed, SettingsSection
from earmark.workspace.web_video_labels import LABELS as WEB_VIDEO_LABELS

Preset = Literal["weak-labels", "web-videos"]
PRESETS: dict[str, dict[str, Any]] = {
    "weak-labels": {"query": "{label} sound", "min_s": 0, "max_s": 240, "limit": 50},
    "web-videos": {"query": "{label} sound", "min_s": 3, "max_s": 600, "hours": 3.3},
}
DEFAULT_LIMIT = 50
DEFAULT_QUERIES = (
    "{label} sound",
    "{label} sound effect",
    "{label} recording",
    "{label} noise",
    "{label} audio",
)
EVERY_LABEL = "*"
Licence = Literal[
    "CC0",
    "public domain",
    "CC BY",
    "CC BY-SA",
    "CC BY-ND",
    "CC BY-NC",
    "CC BY-NC-SA",
    "CC BY-NC-ND",
]


def preset_rules(preset: object, given: dict[str, Any]) -> dict[str, Any]:
    """A preset's settings. A `limit` or `hours` of the user's replaces either of its quotas."""
    totals = {"limit", "hours"}
    replaced = totals if totals & given.keys() else set()
    return {key: rule for key, rule in PRESETS.get(str(preset), {}).items() if key not in replaced}


def _listed(given: object) -> object:
    return [given] if isinstance(given, str) else given


def _none_is_blank(texts: tuple[str, ...]) -> tuple[str, ...]:
    if not all(map(label_key, texts)):
        raise ValueError("should hold nothing blank")
    return texts


def _one_or_several(given: object) -> str | tuple[str, ...]:
    """A list of one is its item, so that both spellings are the same setting."""
    texts = _listed(given)
    if not (isinstance(texts, list | tuple) and texts and all(isinstance(t, str) for t in texts)):
        raise ValueError('should be "text", or a list such as ["one", "another"]')
    distinct = tuple(dict.fromkeys(texts))
    return distinct if len(distinct) > 1 else distinct[0]


Words = Annotated[tuple[str, ...], BeforeValidator(_listed), AfterValidator(_none_is_blank)]
OneOrSeveral = Annotated[str | tuple[str, ...], BeforeValidator(_one_or_several)]


def _as_tuple(given: OneOrSeveral) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else given


class CrawlSettings(SettingsSection):
    """What `earmark pipeline` crawls, and the defaults of `earmark crawl`."""

    labels: tuple[str, ...] = Field((), examples=[["dog bark", "siren"]])
    """The sounds to search for. With none, the preset web-videos uses its paper's labels."""
    source: OneOrSeveral = "youtube"
    """A site's name, the URL that `earmark sandbox` prints, or a list of them."""
    preset: Preset | None = Field(None, examples=["web-videos"])
    """A paper's rules for the query, lengths and quota: weak-labels or web-videos."""
    query: OneOrSeveral = DEFAULT_QUERIES
    """Search templates. The next is used when one runs out of results, or gives wrong ones."""
    aliases: dict[str, Words] = Field({}, examples=[{"dog bark": ["dog barking", "woof"]}])
    """Other names under which to search for a label."""
    exclude: dict[str, Words] = Field({}, examples=[{"*": ["remix"], "siren": ["head"]}])
    """Skip a label's results with one of these words in the title. "*" or a list is for all."""
    licences: tuple[Licence, ...] = Field((), examples=[["CC0", "CC BY"]])
    """Keep only results that state one of these licences."""
    min_s: float = Field(3, ge=0)
    """Skip videos shorter than this many seconds."""
    max_s: float = Field(600, gt=0)
    """Skip videos longer than this many seconds."""
    limit: int | None = Field(None, gt=0, examples=[DEFAULT_LIMIT])
    """Videos per label, in all. 50 when none of limit, hours and nightly is set."""
    hours: float | None = Field(None, gt=0, examples=[2.0])
    """Hours of audio per label, in all."""
    nightly: int | None = Field(None, gt=0, examples=[200])
    """New videos per day, spread evenly over the labels."""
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

    @property
    def sources(self) -> tuple[str, ...]:
        return _as_tuple(self.source)

    @property
    def queries(self) -> tuple[str, ...]:
        return _as_tuple(self.query)

    @field_validator("query")
    @classmethod
    def _names_the_label(cls, query: OneOrSeveral) -> OneOrSeveral:
        if not all("{label}" in each for each in _as_tuple(query)):
            raise ValueError("should contain {label}")
        return query

    @field_validator("licences", mode="before")
    @classmethod
    def _in_any_spelling(cls, given: Any) -> Any:
        def key(name: object) -> str:
            return label_key(str(name)).replace("-", "")

        known = {key(name): name for name in get_args(Licence)}
        if not isinstance(given := _listed(given), list | tuple):
            return given
        return sorted({known.get(key(name), str(name)) for name in given})

    @field_validator("exclude", mode="before")
    @classmethod
    def _a_list_is_for_every_label(cls, given: object) -> object:
        if isinstance(given, str | list | tuple):
            return {EVERY_LABEL: given} if given else {}
        return given

    @field_validator("labels")
    @classmethod
    def _no_label_is_blank(cls, labels: tuple[str, ...]) -> tuple[str, ...]:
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
    """Videos an hour from one source. Unset: each source's own rate limit."""
    timeout_s: float = Field(30, gt=0)
    """Give up on a connection that sends nothing for this many seconds."""
    deadline_s: float = Field(1800, gt=0)
    """Give up on a download that takes this many seconds in all."""
    attempts: int = Field(3, gt=0)
    """Download attempts per item within one job."""
    backoff_s: float = Field(2, ge=0)
    """Seconds to wait before the second attempt. It doubles after that."""
    patience: int = Field(7, gt=0)
    """After failures on this many days, an item is tried again only by `earmark retry`."""
    max_s: float = Field(4 * 3600, gt=0)
    """Refuse items longer than this many seconds."""
    max_mb: float = Field(500, gt=0)
    """Refuse downloads larger than this many MB."""
    cookies: Path | None = Field(None, examples=["cookies.txt"])
    """A cookies file in Netscape format, relative to the workspace. It is only read."""
    proxy: SecretStr | None = Field(None, examples=["socks5://user:password@host:1080"])
    """A proxy for searches and downloads."""
    freesound_token: SecretStr | None = Field(None, examples=["your-api-key"])
    """Your Freesound API key."""
    contact: SecretStr | None = Field(None, examples=["you@example.org"])
    """Your mail address or web page. Wikimedia Commons asks for it with every request."""
    extractor_args: tuple[SecretStr, ...] = Field((), examples=[["youtube:player_client=tv,web"]])
    """Passed to yt-dlp, each as its --extractor-args takes it."""

    @field_validator("freesound_token", "contact")
    @classmethod
    def _fits_in_a_header(cls, given: SecretStr | None) -> SecretStr | None:
        text = given.get_secret_value().strip() if given else ""
        if not (text.isascii() and text.isprintable()):
            raise ValueError("should be one line of ASCII")
        return SecretStr(text) if text else None

    @field_validator("extractor_args", mode="before")
    @classmethod
    def _takes_one(cls, given: object) -> object:
        return _listed(given)

    @field_validator("extractor_args")
    @classmethod
    def _name_their_extractor(cls, given: tuple[SecretStr, ...]) -> tuple[SecretStr, ...]:
        if not all(re.match(r"[\w-]+:\s*\w", each.get_secret_value()) for each in given):
            raise ValueError('should look like ["youtube:player_client=tv,web;lang=en"]')
        return given

    @property
    def parsed_extractor_args(self) -> dict[str, dict[str, list[str]]]:
        """The values by extractor and argument, as yt-dlp's Python API takes them."""
        parsed: dict[str, dict[str, list[str]]] = {}
        for each in self.extractor_args:
            extractor, _, arguments = each.get_secret_value().partition(":")
            for argument in arguments.split(";"):
                name, _, values = argument.partition("=")
                parsed.setdefault(extractor.lower(), {})[name.strip().lower().replace("-", "_")] = [
                    value.replace(r"\,", ",").strip() for value in re.split(r"(?<!\\),", values)
                ]
        return parsed
