"""WAV files with the metadata that field recorders write."""

import struct

from kit import write_tone


def chunk(name, body):
    return name + struct.pack("<I", len(body)) + body + b"\0" * (len(body) % 2)


def audiomoth(when, device="243B1F055B2BE7F5"):
    """`when` is as in its comment: `21:00:00 01/06/2024 (UTC+2)`."""
    comment = f"Recorded at {when} by AudioMoth {device} at medium gain while battery was 4.1V."
    return chunk(b"LIST", b"INFO" + chunk(b"ICMT", comment.encode().ljust(384, b"\0")))


def guano(**fields):
    lines = ["GUANO|Version: 1.0", *(f"{name}: {value}" for name, value in fields.items())]
    return chunk(b"guan", "\n".join(lines).encode())


def wamd(serial, timestamp):
    fields = {2: serial.encode(), 5: timestamp.encode()}
    return chunk(b"wamd", b"".join(struct.pack("<HI", i, len(v)) + v for i, v in fields.items()))


def broadcast_wave(date_and_time):
    return chunk(b"bext", (bytes(320) + date_and_time.encode()).ljust(602, b"\0"))


def record(path, metadata=b"", seconds=2, seed=0):
    body = write_tone(path, 220, seconds, 16_000, seed, format="WAV").read_bytes()[8:] + metadata
    path.write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)
    return path
