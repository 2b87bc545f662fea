"""Pipe a simulated day into `earmark listen`, and report its memory and its drift.

    python benchmarks/listen_day.py RUN_FOLDER WAV [--hours 24]

The WAV file is cut or padded to one minute, and repeated. It should hold a sound that the run
detects, and be mono, so that every minute gives the same events at the same offsets.
"""

import argparse
import json
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from datetime import datetime

import numpy as np
import psutil
import soundfile


def feed(pipe, wav, minutes):
    samples, rate = soundfile.read(wav, dtype="int16")
    minute = np.pad(samples, (0, 60 * rate))[: 60 * rate].tobytes()
    with pipe:  # With the size that arecord states, which a day exceeds.
        pipe.write(struct.pack("<4sI4s", b"RIFF", 2**31 + 36, b"WAVE"))
        pipe.write(struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, 1, rate, 2 * rate, 2, 16))
        pipe.write(struct.pack("<4sI", b"data", 2**31))
        pipe.writelines([minute] * minutes)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("run")
    parser.add_argument("wav")
    parser.add_argument("--hours", type=int, default=24)
    options = parser.parse_args()

    minutes, started = 60 * options.hours, time.perf_counter()
    by_minute, megabytes, origins = defaultdict(list), defaultdict(list), []
    earmark = [sys.executable, "-c", "from earmark.cli import main; main()"]
    with (
        tempfile.TemporaryDirectory() as workspace,
        psutil.Popen(
            [*earmark, "listen", options.run, "-", "--store", "-w", workspace],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as process,
    ):
        threading.Thread(target=feed, args=(process.stdin, options.wav, minutes)).start()
        for event in map(json.loads, process.stdout):
            minute, offset_s = divmod(event["start_s"], 60)
            by_minute[minute].append((event["label"], round(offset_s, 3)))
            clock_s = datetime.fromisoformat(event["clock_time"]).timestamp()
            origins.append(clock_s - event["start_s"])
            if minute < minutes - 5:  # ffmpeg is still running.
                resident = sum(each.memory_info().rss for each in [process, *process.children()])
                megabytes[int(minute // 60)].append(resident / 1e6)

    if process.returncode or not by_minute[1]:
        sys.exit("listen failed, or found no event.")
    n_same = sum(by_minute[minute] == by_minute[1] for minute in range(1, minutes - 1))
    print(f"{options.hours} h in {time.perf_counter() - started:.0f} s")
    print("Peak MB in each hour, with ffmpeg:", *(round(max(mb)) for mb in megabytes.values()))
    print(f"{n_same} of the {minutes - 2} inner minutes have the same events, to the millisecond")
    print(f"The clock and the audio's position differ by up to {np.ptp(origins):.3f} s")


if __name__ == "__main__":
    main()
