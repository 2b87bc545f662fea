from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from recorders import audiomoth, broadcast_wave, chunk, guano, record, wamd

from earmark.audio.clock_time import RecorderInfo, UnknownTimeError, in_zone, parse_zone, time_after
from earmark.errors import InputError

MOTH, PARIS = "243B1F055B2BE7F5", ZoneInfo("Europe/Paris")
NINE, MOTH_AT_NINE = "2024-06-01T21:00:00", audiomoth("21:00:00 01/06/2024 (UTC+2)")


def read(folder, name, metadata=b""):
    return RecorderInfo.read(record(folder / name, metadata, seconds=0.01))


@pytest.mark.parametrize(
    ("name", "metadata", "start", "recorder"),
    [
        ("20240601_210000.WAV", MOTH_AT_NINE, f"{NINE}+02:00", MOTH),
        ("20240601_190000.WAV", MOTH_AT_NINE, f"{NINE}+02:00", MOTH),
        ("20240601_210000.WAV", audiomoth("21:00:00 01/06/2024 (UTC)"), f"{NINE}+00:00", MOTH),
        ("renamed.wav", audiomoth("21:00:00 01/06/2024 (UTC-3:30)"), f"{NINE}-03:30", MOTH),
        ("20240601_210000.WAV", b"", NINE, None),
        ("665B8BD0.WAV", b"", f"{NINE}+00:00", None),
        ("S4A09876_20240601_210000.wav", b"", NINE, "S4A09876"),
        ("POND_0+1_20240601$210000.wav", b"", NINE, "POND"),
        ("POND__0__20240601_210000_000.wav", b"", NINE, "POND"),
        ("2024-06-01T21-00-00Z.wav", b"", f"{NINE}+00:00", None),
        ("a.wav", guano(Timestamp=f"{NINE}-04:00", Serial="SMM1"), f"{NINE}-04:00", "SMM1"),
        ("a.wav", guano(Timestamp="2024-06-01 21:00:00-4:00"), f"{NINE}-04:00", None),
        ("a.wav", wamd("S4A1", "2024-06-01 21:00:00+10:00"), f"{NINE}+10:00", "S4A1"),
        ("a.wav", broadcast_wave("2024-06-0121:00:00"), NINE, None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_start_is_read_from_the_name_or_the_metadata(tmp_path, name, metadata, start, recorder):
    info = read(tmp_path, name, metadata)
    assert (info.start().isoformat(), info.recorder) == (start, recorder)


@pytest.mark.parametrize(
    ("name", "metadata", "reason"),
    [
        ("yard.wav", b"", "none is stated"),
        ("01-06-2024 21.00.00.wav", b"", "none is stated"),
        ("20240631_210000.wav", b"", "none is stated"),
        ("20240601_210000_part2.wav", b"", "none is stated"),
        ("20240601_210000-20240601_220000.wav", b"", "none is stated"),
        ("66512340.WAV", b"", "none is stated"),
        ("19700101_000500.WAV", b"", "never set"),
        ("29990101_000000.WAV", b"", "future"),
        ("20240601_210000T.WAV", MOTH_AT_NINE, "leaves out its silences"),
        ("bat_20240601_210000.wav", guano(TE=10), "time-expanded"),
        ("20240601_210500.WAV", MOTH_AT_NINE, "--time-from"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_start_is_never_guessed(tmp_path, name, metadata, reason):
    with pytest.raises(UnknownTimeError, match=reason):
        read(tmp_path, name, metadata).start()


def test_the_user_settles_a_disagreement(tmp_path):
    info = read(tmp_path, "20240601_210500.WAV", MOTH_AT_NINE)
    assert [info.start(only).minute for only in ("name", "metadata")] == [5, 0]


@given(st.sampled_from([b"guan", b"wamd", b"bext", b"LIST", b"ds64"]), st.binary(max_size=400))
def test_damaged_metadata_leaves_the_time_in_the_name(tmp_path_factory, name, body):
    folder = tmp_path_factory.getbasetemp()
    info = read(folder, "A_20240601_210000.wav", chunk(name, body)[:-3])
    assert info.start().isoformat() == NINE


def test_daylight_saving_changes_the_clock_and_its_repeated_hour_has_no_offset():
    before = in_zone(datetime.fromisoformat("2024-10-27T01:30"), PARIS)
    assert time_after(before, 7200).isoformat() == "2024-10-27T02:30:00+01:00"
    assert in_zone(datetime.fromisoformat("2024-10-27T02:30"), PARIS).tzinfo is None


def test_a_zone_is_a_name_or_an_offset():
    assert parse_zone("europe/paris") == PARIS
    assert str(parse_zone("utc-3:30")) == "UTC-03:30"
    with pytest.raises(InputError, match="No time zone"):
        parse_zone("UTC+25")
