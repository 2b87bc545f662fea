"""SoundCloud."""

from earmark.sources.source import Source

SOURCE = Source(
    "soundcloud", "scsearch{depth}:{query}", "Soundcloud", per_hour=600, domains=["soundcloud.com"]
)
