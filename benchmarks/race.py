"""Timing earmark against a peer: the same input, the same cores, and turn about.

Each side has a process of its own, so that neither inherits the other's threads or allocator.
"""

import multiprocessing
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Race:
    """One row of the table, and one more for each of its `variants` of earmark's side.

    A side is a context manager that takes the input and yields a function, `run(number, watch)`.
    That does one round, with the work that counts inside `with watch:`, and returns its output.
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


class Watch:
    def __enter__(self):
        self._started = time.perf_counter(), time.process_time()

    def __exit__(self, *_):
        self.wall_s = time.perf_counter() - self._started[0]
        self.cpu_s = time.process_time() - self._started[1]


def run(race, folder, scale=1.0, rounds=None):
    """The race's rows. Round 0 warms each side up, and is checked but not counted."""
    sides = {race.name: race.ours, **race.variants, race.peer: race.theirs}
    results = {name: [] for name in sides}
    worst = dict.fromkeys(list(sides)[:-1], 0.0)
    with ExitStack() as stack:
        given, units = stack.enter_context(race.prepare(folder, scale))
        lines = {name: stack.enter_context(_process(side, given)) for name, side in sides.items()}
        for line in lines.values():
            line.recv()
        for number in range(1 + (rounds or race.rounds)):
            outputs = {}
            for name in reversed(sides) if number % 2 else sides:
                lines[name].send(number)
                *measured, outputs[name] = lines[name].recv()
                results[name] += [measured] if number else []
            for name in worst:
                difference = float(race.difference(given, outputs[name], outputs[race.peer]))
                worst[name] = max(worst[name], difference)
                if not difference <= race.tolerance:
                    raise SystemExit(
                        f"{name} and {race.peer} disagree by {difference:.3g} {race.differs_in}, "
                        f"and may by {race.tolerance:g}."
                    )
    theirs = _summary(results[race.peer], units)
    return [_row(race, name, _summary(results[name], units), theirs, worst[name]) for name in worst]


def _summary(results, units):
    wall_s, cpu_s = zip(*results, strict=True)
    rate = units / statistics.median(wall_s)
    return {"rate": rate, "wall_s": wall_s, "cpu_s": cpu_s}


def _row(race, name, ours, theirs, difference):
    return {
        "name": name,
        "ratio": ours["rate"] / theirs["rate"],
        "target": race.target if name == race.name else None,
        "peer": race.peer,
        "unit": race.unit,
        "difference": difference,
        "differs_in": race.differs_in,
        "ours": ours,
        "theirs": theirs,
    }


@contextmanager
def _process(side, given):
    context = multiprocessing.get_context("spawn")
    here, there = context.Pipe()
    process = context.Process(target=_serve, args=(side, given, there))
    process.start()
    there.close()
    try:
        yield here
    finally:
        here.close()
        process.join()


def _serve(side, given, line):
    with side(given) as one_round:
        line.send("ready")
        while True:
            try:
                number = line.recv()
            except EOFError:
                return
            output = one_round(number, watch := Watch())
            line.send((watch.wall_s, watch.cpu_s, output))
