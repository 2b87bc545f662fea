"""The `features` benchmark on Opus and AAC files of 10 s, where opening a file counts most."""

from features import benchmark

OPUS = benchmark("features_short_opus", "webm", 200, 10)
AAC = benchmark("features_short_aac", "m4a", 300, 10)
