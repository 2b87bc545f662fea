"""What a crawl searches for, and which of the results it leaves out."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cache

from earmark.errors import did_you_mean
from earmark.sources import licences
from earmark.sources.source import Source
from earmark.workspace.crawl_settings import DEFAULT_QUERIES, EVERY_LABEL, CrawlSettings
from earmark.workspace.label_keys import label_key
from earmark.workspace.web_video_labels import TUT_EVENTS

log = logging.getLogger(__name__)

_TUT_EVENT_BY_KEY = {label_key(label): event for label, event in TUT_EVENTS.items()}
_SPACED_LETTER = "[0-9a-z\u00c0-\u052f]"  # Of a script that puts spaces between its words.


def search_words(label: str) -> str:
    """The text for `{label}` in a query. A TUT label is searched for without its scene."""
    return _TUT_EVENT_BY_KEY.get(label_key(label), label.replace("_", " "))


@cache
def query_key(label: str) -> str:
    """A key that is equal for labels that share their queries."""
    return label_key(search_words(label))


def queries_for(settings: CrawlSettings, label: str, source: Source) -> list[str]:
    """Each template in turn, filled with the label and then with each of its aliases."""
    is_plain = source.holds_only_audio and settings.queries == DEFAULT_QUERIES
    names = [search_words(label), *_listed_for(settings.aliases, label)]
    templates = ["{label}"] if is_plain else settings.queries
    return list(dict.fromkeys(t.replace("{label}", name) for t in templates for name in names))


def skip_reason(
    settings: CrawlSettings, duration_s: float | None, licence: str | None
) -> str | None:
    """Why a hit is left out. Its download may correct either fact, so this is asked again then."""
    if duration_s is not None and duration_s < settings.min_s:
        return f"shorter than {settings.min_s:g} s"
    if duration_s is not None and duration_s > settings.max_s:
        return f"longer than {settings.max_s:g} s"
    if settings.licences and not licences.is_among(licence, settings.licences):
        return "under another licence" if licence else "no licence is stated"
    return None


def exclusion_reason(settings: CrawlSettings, label: str, title: str | None) -> str | None:
    """Names the excluded word in a title. A word of the label itself excludes nothing."""
    for word in [*settings.exclude.get(EVERY_LABEL, ()), *_listed_for(settings.exclude, label)]:
        if _has_word(title or "", word) and not _has_word(search_words(label), word):
            return f'the title has "{word}"'
    return None


def warn_of_unmatched_keys(settings: CrawlSettings, other_labels: Iterable[str]) -> None:
    """Log each key of `aliases` and `exclude` that is no label, and so has no effect."""
    labels = [*settings.labels, *other_labels]
    known = set(map(query_key, labels))
    excluding = settings.exclude.keys() - {EVERY_LABEL}
    for setting, names in {"aliases": set(settings.aliases), "exclude": excluding}.items():
        for name in sorted(name for name in names if query_key(name) not in known):
            hint = did_you_mean(name, labels)
            log.warning('"%s" in crawl.%s matches no label.%s', name, setting, hint)


def _listed_for(by_label: Mapping[str, tuple[str, ...]], label: str) -> list[str]:
    key = query_key(label)
    return [word for name, words in by_label.items() if query_key(name) == key for word in words]


def _has_word(text: str, word: str) -> bool:
    def fold(text: str) -> str:
        return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split())

    whole = f"(?<!{_SPACED_LETTER}){re.escape(fold(word))}(?!{_SPACED_LETTER})"
    return bool(re.search(whole, fold(text)))
