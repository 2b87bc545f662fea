"""Where a segment can be heard at its source."""

from urllib.parse import urlsplit

from earmark.redaction import shareable


def source_link(source: str, url: str | None, start_s: float) -> str | None:
    """None unless the address is a public web page's: a list or a search can supply any text."""
    if not (url and url.isprintable() and url.lower().startswith(("http://", "https://"))):
        return None
    if not (url := shareable(url)):
        return None
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    second = int(start_s)
    if source == "youtube":
        parts = parts._replace(query=f"{parts.query}&t={second}s".lstrip("&"))
    elif source == "soundcloud":
        parts = parts._replace(fragment=f"t={second // 60}:{second % 60:02}")
    return parts.geturl()
