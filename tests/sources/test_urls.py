import pytest
from yt_dlp.extractor import gen_extractor_classes

from earmark.errors import InputError
from earmark.sources.sites.youtube import youtube_item
from earmark.sources.source import BadAddress
from earmark.sources.urls import SOURCES, item_at, source_named

ID = "-bC_efghijk"


@pytest.mark.parametrize(
    "address",
    [
        ID,
        f"youtu.be/{ID}?t=3",
        f"https://m.youtube.com/watch?list=PL1&v={ID}",
        f"https://www.youtube.com/shorts/{ID}",
        f"www.youtube-nocookie.com/embed/{ID}",
        f"//www.youtube.com/embed/{ID}?start=3",
        f"HTTP://Music.YouTube.com/watch?v={ID}&si=abc#t=1m",
        f"https://www.youtube.com/watch?feature=share&amp;v={ID}",
        f"https://www.youtube.com/watch?v={ID}?t=3",
        f"https://youtu.be/{ID}&feature=share",
        f"https://www.youtube.com/live/{ID}/",
        f"https://www.youtube.com/attribution_link?u=%2Fwatch%3Fv%3D{ID}%26feature%3Dshare",
    ],
)
def test_every_spelling_of_a_youtube_link_is_one_item(address):
    assert item_at(address) == youtube_item(ID) != youtube_item(ID.lower())


@pytest.mark.parametrize("path", ["dog.wav", "youtube.com_dog.wav", "youtube.com-clips/dog.wav"])
def test_a_file_is_no_link(path):
    assert item_at(path) is None


@pytest.mark.parametrize(
    "path", ["playlist?list=PL1", "@someone", "embed/videoseries", f"watch?v={ID}x", "elevenchars"]
)
def test_a_link_to_many_videos_is_refused(path):
    with pytest.raises(BadAddress):
        item_at(f"https://www.youtube.com/{path}")


@pytest.mark.parametrize(
    ("address", "extractor"),
    [
        (SOURCES["youtube"].search_url("https://dog: bark"), "YoutubeSearch"),
        (SOURCES["soundcloud"].search_url("dog bark"), "SoundcloudSearch"),
        (youtube_item(ID).url, SOURCES["youtube"].video_extractor),
        ("https://soundcloud.com/someone/rain", SOURCES["soundcloud"].video_extractor),
    ],
)
def test_yt_dlp_picks_the_extractor_that_we_mean(address, extractor):
    assert next(e for e in gen_extractor_classes() if e.suitable(address)).ie_key() == extractor


def test_a_misspelt_source_gets_a_suggestion():
    with pytest.raises(InputError, match='Did you mean "soundcloud"'):
        source_named("soundclod")


@pytest.mark.parametrize("url", ["http://[::1", "http://127.0.0.1:port", "http://:8765"])
def test_a_malformed_url_is_no_source(url):
    with pytest.raises(InputError, match="No source"):
        source_named(url)
