"""Timing earmark against a peer: the same input and cores, in alternating rounds.

Each side has a process of its own, so that neither inherits the other's threads or allocator.
"""

import multiprocessing
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

SPIN_S = 0.2
"""OpenBLAS's threads spin for a while after their work, which would slow the other side."""


@dataclass(frozen=True)
class Benchmark:
    """One row of the table, and one more for each of its `variants` and `other_peers`.

    A side is a context manager that takes the input and yields a function, `run(number, timer)`.
    That does one round, with the work that counts inside `with timer:`, and returns its output.
    """

    name: str
    peer: str
    target: float
    unit: str
    rounds: int
    prepare: Callable
    """Takes a folder and a scale. A context manager, which yields the input and a round's units."""
    ours: Callable
    theirs: Callable
    difference: Callable
    """Takes the input and both outputs of a round."""
    tolerance: float
    differs_in: str
    needs_bfloat16: bool = False
    variants: dict[str, Callable] = field(default_factory=dict)
    """Other forms of earmark's side, by the names of their rows. They have no target."""
    other_peers: dict[str, tuple[Callable, Callable]] = field(default_factory=dict)
    """By name, each with its side and its `difference`. Its row is `NAME_PEER`."""


@dataclass(frozen=True)
class _Comparison:
    """A row's two sides, by name."""

    ours: str
    peer: str
    difference: Callable


class Timer:
    def __enter__(self):
        self._started = time.perf_counter(), time.process_time()

    def __exit__(self, *_):
        self.wall_s = time.perf_counter() - self._started[0]
        self.cpu_s = time.process_time() - self._started[1]


def run(benchmark, folder, scale=1.0, rounds=None):
    """The benchmark's rows. Round 0 warms each side up, and is checked but not counted."""
    sides = {benchmark.name: benchmark.ours, **benchmark.variants}
    rows = {name: _Comparison(name, benchmark.peer, benchmark.difference) for name in sides}
    sides[benchmark.peer] = benchmark.theirs
    for peer, (side, difference) in benchmark.other_peers.items():
        sides[peer] = side
        rows[f"{benchmark.name}_{peer}"] = _Comparison(benchmark.name, peer, difference)
    results, worst = {name: [] for name in sides}, dict.fromkeys(rows, 0.0)
    with ExitStack() as stack:
        inputs, units = stack.enter_context(benchmark.prepare(folder, scale))
        pipes = {name: stack.enter_context(_process(side, inputs)) for name, side in sides.items()}
        for pipe in pipes.values():
            pipe.recv()
        for number in range(1 + (rounds or benchmark.rounds)):
            outputs = {}
            for name in reversed(sides) if number % 2 else sides:
                time.sleep(SPIN_S)
                pipes[name].send(number)
                *measured, outputs[name] = pipes[name].recv()
                results[name] += [measured] if number else []
            for name, row in rows.items():
                difference = float(row.difference(inputs, outputs[row.ours], outputs[row.peer]))
                worst[name] = max(worst[name], difference)
                if not difference <= benchmark.tolerance:
                    raise SystemExit(
                        f"{row.ours} and {row.peer} disagree by {difference:.3g} "
                        f"{benchmark.differs_in}, and may by {benchmark.tolerance:g}."
                    )
    summaries = {name: _summary(measured, units) for name, measured in results.items()}
    return [_row(benchmark, name, row, summaries, worst[name]) for name, row in rows.items()]


def _summary(results, units):
    wall_s, cpu_s = zip(*results, strict=True)
    rate = units / statistics.median(wall_s)
    return {"rate": rate, "wall_s": wall_s, "cpu_s": cpu_s}


def _row(benchmark, name, compared, summaries, difference):
    ours, theirs = summaries[compared.ours], summaries[compared.peer]
    return {
        "name": name,
        "ratio": ours["rate"] / theirs["rate"],
        "target": benchmark.target if compared.ours == benchmark.name else None,
        "peer": compared.peer,
        "unit": benchmark.unit,
        "difference": difference,
        "differs_in": benchmark.differs_in,
        "ours": ours,
        "theirs": theirs,
    }


@contextmanager
def _process(side, inputs):
    context = multiprocessing.get_context("spawn")
    parent_end, child_end = context.Pipe()
    process = context.Process(target=_serve, args=(side, inputs, child_end))
    process.start()
    child_end.close()
    try:
        yield parent_end
    finally:
        parent_end.close()
        process.join()


def _serve(side, inputs, pipe):
    with side(inputs) as one_round:
        pipe.send("ready")
        while True:
            try:
                number = pipe.recv()
            except EOFError:
                return
            output = one_round(number, timer := Timer())
            pipe.send((timer.wall_s, timer.cpu_s, output))
