"""Licences: one name for each, however a source spells it, and the credit that it asks for."""

import re

from earmark.workspace.crawl_settings import Licence

_LINK = re.compile(r"https?://(?:www\.)?creativecommons\.org/(?:licenses|publicdomain)/(.+)")
_ZERO = re.compile(r"(cc ?0|(cc )?zero|creative commons (0|zero)|no rights reserved)( 1\.0)?")
_ATTRIBUTION = re.compile(r"(?:cc )?by((?: nc)?(?: sa| nd)?)(?: (\d\.\d)(?: ([a-z]{2,3}))?)?")
_ABBREVIATIONS = {
    r" licen[sc]e( \(reuse allowed\))?| (international|unported|generic)| (deed|legalcode).*": "",
    "(creative commons )?attribution": "by",
    "non ?commercial": "nc",
    "share ?alike": "sa",
    "no ?deriv(s|atives)": "nd",
}


def standard_name(stated: str | None) -> str | None:
    """Such as "CC BY-SA 4.0", from a name or a link. None for any but Creative Commons' own."""
    text = (stated or "").lower()
    text = " ".join(re.sub("[-/_]", " ", link[1] if (link := _LINK.match(text)) else text).split())
    for long, short in _ABBREVIATIONS.items():
        text = re.sub(long, short, text)
    if _ZERO.fullmatch(text):
        return "CC0 1.0"
    if text in ("public domain", "mark 1.0"):
        return "public domain"
    if not (parts := _ATTRIBUTION.fullmatch(text)):
        return None
    terms = f"CC BY{parts[1].upper().replace(' ', '-')}"
    return " ".join(filter(None, [terms, parts[2], parts[3]]))


def is_among(stated: str | None, allowed: tuple[Licence, ...]) -> bool:
    """Whether the licence is one of these, in any version."""
    return re.sub(r" \d.*", "", standard_name(stated) or "") in allowed


def deed_url(stated: str | None) -> str | None:
    """The licence's page. There is none without a version."""
    match (standard_name(stated) or "").lower().split():
        case ["cc0", version]:
            return f"https://creativecommons.org/publicdomain/zero/{version}/"
        case ["cc", terms, *version_and_country] if version_and_country:
            return f"https://creativecommons.org/licenses/{terms}/{'/'.join(version_and_country)}/"
    return None


def credit(title: str | None, author: str | None, url: str | None, licence: str) -> str:
    """The title, author, source and licence, which is what Creative Commons asks for."""
    work = f'"{title}"' if title else "A recording"
    deed = f" ({link})" if (link := deed_url(licence)) else ""
    parts = [f"{work} by {author}" if author else work, url, standard_name(licence) or licence]
    return ", ".join(filter(None, parts)) + deed
