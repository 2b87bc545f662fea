"""What the installed yt-dlp has to work with. Nothing here touches the network."""

from datetime import date

from yt_dlp import YoutubeDL
from yt_dlp.version import __version__


def release() -> tuple[str, date]:
    """yt-dlp's versions are dates."""
    year, month, day = map(int, __version__.split(".")[:3])
    return __version__, date(year, month, day)


def javascript_runtime() -> str | None:
    """The name and version of the runtime that yt-dlp would use, if it finds one new enough."""
    with YoutubeDL({"quiet": True}, auto_init=False) as ydl:
        found = [runtime.info for runtime in ydl._js_runtimes.values() if runtime]
    return next((f"{info.name} {info.version}" for info in found if info and info.supported), None)
