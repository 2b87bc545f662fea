"""Time the commands and the Python API, each on a small input and on a large one.

    python benchmarks/latency.py FOLDER [TABLE ...] [--only REGEX] [--size small|large]

tones        commands on audio. It downloads the default encoder if need be
crawl        a crawl of the mock video site
list         an imported list, up to the length of AudioSet's unbalanced one, with no audio
nights       up to a year of a nightly pipeline's tables
detections   up to 3.7 million scored segments

The inputs are synthetic. They are written to FOLDER, where they take 4 GB, or reused from there.
A table's commands run once each, in order, on a copy, and each time includes starting Python.
`demo`, `schedule` and whole studies are left out: they only run the other commands' stages.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from earmark import sql

EARMARK = [sys.executable, "-c", "from earmark.cli import main; main()"]
SIZES = ("small", "large")
MAX_GB = 4


@dataclass(frozen=True)
class Step:
    command: str
    """A command's arguments or, after "python ", an expression on the open workspace `w`."""
    target_s: float | None = None
    statuses: tuple[int, ...] = (0,)
    is_needed: bool = False  # By later steps, so that it runs whatever --only says.
    is_server: bool = False  # It is timed until it prints its link.


@dataclass(frozen=True)
class Table:
    writer: str | None  # The module whose `write(folder, size)` makes the input.
    unit: str
    sizes: tuple[int, int]
    steps: list[Step]


def work_then_idle(command):
    return [Step(command, is_needed=True), Step(command, 3)]


DOCTOR = Step("doctor", statuses=(0, 1))  # It may miss Deno, for instance.
TONES = [
    Step("--help", 0.5),
    *work_then_idle("import folder sounds --name tones"),
    *work_then_idle("features tones"),
    Step("fetch tones", 3),
    *work_then_idle("train tones --name tagger --model probe"),
    Step("train tones --name walnet --model walnet", is_needed=True),
    *work_then_idle("evaluate tagger tones"),
    *work_then_idle("compare tagger walnet --on tones"),
    Step("detect tagger tones --split test"),
    *work_then_idle("detect tagger tones"),
    Step("detect tagger recording.wav --store"),
    Step("listen tagger - < recording.wav"),
    Step("audit tones"),
    *work_then_idle("clean tones --name cleaned"),
    Step("corrupt tones --rate 20 --name noisy"),
    Step("export tones audio"),
    Step("export tagger onnx --as onnx"),
    Step("teach answers.csv"),
    *work_then_idle("pipeline --replace"),
    Step("review --dataset tones --port 0", is_server=True),
    Step("report"),
    Step("status", 2),
    Step('sql "SELECT count(*) FROM clips"', 1),
    Step('python w.sql("leaderboard")'),
    Step('python sum(1 for _ in w.features("tones", split="train"))'),
    Step('python w.run("tagger").tag("recording.wav")'),
    DOCTOR,
    Step("remove walnet --yes"),
    Step("gc"),
]
CRAWL = [
    Step("init siren --source {site}"),
    *work_then_idle("crawl --name web siren --source {site} --limit {size}"),
    Step("retry"),
    Step("status", 2),
]
LIST = [
    Step("import audioset . --name big", 60, is_needed=True),
    Step("import audioset . --name big"),
    Step("status"),
    Step('sql "SELECT count(*) FROM clips"'),
    Step('sql "FROM clips LIMIT 10"'),
    Step('sql "FROM clips" --format csv'),
    *(Step(f"sql {name}") for name in ("overview", "dataset_sizes", "label_histogram", "leaks")),
    Step('python w.sql("FROM labels")'),
    Step("report"),
    Step("train big --name tagger", statuses=(2,)),  # It has no audio.
    Step("study density big --dry-run"),
    Step("export big ids --as ids"),
    DOCTOR,
    Step("gc"),
    Step("import csv background/list.csv --name street", is_needed=True),
    Step("mix big --background street --name mixed"),
    Step("expand big --pad 10 --name wide"),
    Step("corrupt big --rate 20 --name noisy"),
    Step("status"),
]
NIGHTS = [
    Step('sql "FROM runs WHERE latest"', 1),
    Step("status", 2),
    Step("""sql "FROM metrics WHERE metric = 'map' AND truth = 'label'" """),
    Step('sql "FROM metrics" --format csv'),
    *(Step(f"sql {name}", 2) for name in sql.folder("reports")),
    Step("report"),
    Step("export web ids --as ids"),
    Step("expand web --pad 1 --name wide"),
    DOCTOR,
    Step("gc --dry-run"),
    Step("remove tagger@1 --yes"),
]
DETECTIONS = [
    Step("""sql "FROM precision_at_k WHERE level = 'segment'" --format csv""", 2),
    *(Step(f"sql {name}") for name in ("query_truth", "segment_precision", "detection_examples")),
    Step('sql "FROM detected_events" --format csv'),
]
TABLES = {
    "tones": Table("synthetic_tones", "clips", (60, 3_000), TONES),
    "crawl": Table(None, "videos", (10, 200), CRAWL),
    "list": Table("synthetic_list", "clips", (20_000, 2_000_000), LIST),
    "nights": Table("synthetic_year", "nights", (3, 365), NIGHTS),
    "detections": Table("synthetic_detections", "videos", (36, 3_120), DETECTIONS),
}


def written(folder, writer, size):
    """In another process, whose peak memory the commands do not inherit."""
    if not folder.exists():
        shutil.rmtree(tmp := folder.with_suffix(".unfinished"), ignore_errors=True)
        tmp.mkdir(parents=True)
        if writer:
            code = f"import {writer}, pathlib; {writer}.write(pathlib.Path({str(tmp)!r}), {size})"
            subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, check=True)
        tmp.rename(folder)
    return folder


@contextmanager
def sandbox(videos):
    command = [*EARMARK, "sandbox", "--videos", str(2 * videos)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **pipes, text=True) as site:
        try:
            yield site.stdout.readline().strip()
        finally:
            site.terminate()


def measure(step, command, folder):
    """Wall seconds, processor seconds and peak GB."""
    command, _, source = command.partition(" < ")
    if (expression := command.removeprefix("python ")) != command:
        arguments = [sys.executable, "-c", f"import earmark; w = earmark.open(); {expression}"]
    else:
        arguments = [*EARMARK, *shlex.split(command)]
    with TemporaryFile("w+") as errors, (folder / (source or os.devnull)).open("rb") as stdin:
        stdout = subprocess.PIPE if step.is_server else subprocess.DEVNULL
        start = time.monotonic()
        process = subprocess.Popen(arguments, cwd=folder, stdin=stdin, stdout=stdout, stderr=errors)
        if has_link := step.is_server and process.stdout.readline():
            process.kill()
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.monotonic() - start
        if not has_link and os.waitstatus_to_exitcode(status) not in step.statuses:
            errors.seek(0)
            sys.exit(f"earmark {command} failed:\n{errors.read()}")
    peak_gb = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return wall_s, usage.ru_utime + usage.ru_stime, peak_gb


def print_table(name, table, options):
    sizes = [n for size, n in zip(SIZES, table.sizes, strict=True) if options.size in (None, size)]
    columns = "".join(f" {size:,} {table.unit}: s | CPU s | GB |" for size in sizes)
    print(f"\n| {name} |{columns} target |\n|---|{'--:|' * (3 * len(sizes) + 1)}", flush=True)
    with (
        TemporaryDirectory(dir=options.folder) as scratch,
        sandbox(max(sizes)) if table.steps is CRAWL else nullcontext() as site,
    ):
        copies = {size: Path(scratch, str(size)) for size in sizes}
        for size, copy in copies.items():
            # No command writes into an existing file, so links will do.
            source = written(options.folder / f"{name}-{size}", table.writer, size)
            shutil.copytree(source, copy, copy_function=os.link)
        previous = None
        for step in table.steps:
            if step.is_needed or re.search(options.only, step.command):
                figures = [
                    measure(step, step.command.format(site=site, size=size), copy)
                    for size, copy in copies.items()
                ]
                print_row("again" if step.command == previous else step.command, step, figures)
                previous = step.command


def print_row(title, step, figures):
    cells = "".join(f" {wall_s:.1f} | {cpu_s:.1f} | {gb:.2f} |" for wall_s, cpu_s, gb in figures)
    wall_s, _, gb = map(max, zip(*figures, strict=True))
    notes = [f"{step.target_s:g} s"] if step.target_s else []
    notes += ["missed"] if step.target_s and wall_s > step.target_s else []
    notes += [f"over {MAX_GB} GB"] if gb > MAX_GB else []
    print(f"| {title.strip()} |{cells} {', '.join(notes)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"of {', '.join(TABLES)}")
    parser.add_argument("--only", default="", metavar="REGEX", help="the commands to time")
    parser.add_argument("--size", choices=SIZES)
    options = parser.parse_args()
    if unknown := set(options.tables) - set(TABLES):
        parser.error(f"no table {min(unknown)}. Choose from: {', '.join(TABLES)}")
    os.environ["EARMARK_WORKSPACE"] = "workspace"
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.tables or TABLES:
        print_table(name, TABLES[name], options)


if __name__ == "__main__":
    main()
