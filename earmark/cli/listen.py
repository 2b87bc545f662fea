"""Sound event detection in live audio: `listen`."""

import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from earmark.cli.app import Channel, Folder, HelpPanel, app, open_workspace
from earmark.cli.detect import (
    FalseAlarms,
    RunOrFolder,
    Store,
    Threshold,
    Timezone,
    resolve_run,
    run_in_use,
)
from earmark.errors import InputError
from earmark.progress import print_err


@app.command(rich_help_panel=HelpPanel.MODELS, context_settings={"allow_extra_args": True})
def listen(
    context: typer.Context,
    run: RunOrFolder,
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="mic, mic:DEVICE, a stream's URL (RTSP, HTTP, HLS), or - for standard input.",
        ),
    ],
    threshold: Threshold = None,
    false_alarms_per_hour: FalseAlarms = None,
    channel: Channel = None,
    save: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Save each event's audio as FLAC in this folder, listed in its events.csv.",
        ),
    ] = None,
    webhook: Annotated[
        str | None, typer.Option(metavar="URL", help="Also POST each JSON line to this URL.")
    ] = None,
    store: Store = False,
    station: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The name of the recording site, added to each line and used by --store.",
        ),
    ] = None,
    timezone: Timezone = None,
    folder: Folder = None,
) -> None:
    """Detect sound events live, from a microphone or a stream, until Ctrl-C.

    It prints a JSON line when an event starts, and another when it ends.
    """
    from earmark.audio.clock_time import parse_zone
    from earmark.audio.live import LiveAudio
    from earmark.audio.live_source import LiveSource
    from earmark.report.terminal import print_out
    from earmark.runs import networks, saved_model
    from earmark.runs.event_audio import EventAudio
    from earmark.runs.event_log import StreamLog
    from earmark.runs.listening import JsonLines, Listener, Output, StoredEvents
    from earmark.runs.threshold_overrides import ThresholdOverrides
    from earmark.workspace.settings_file import read_settings

    if "://" in run or context.args:  # The usual errors would repeat a URL, password and all.
        raise InputError("Give a run, and then one source. For several, start several commands.")
    if station is not None and not (station.strip() and station.isprintable()):
        raise InputError("--station takes a name, which cannot be blank or unprintable.")
    workspace = open_workspace(folder)
    settings = read_settings(workspace)
    overrides = ThresholdOverrides.from_options(
        threshold or [], false_alarms_per_hour, settings.detect.thresholds
    )
    version, run_folder = resolve_run(workspace, run)
    config, live_source = saved_model.read(run_folder), LiveSource.parse(source)
    thresholds, zone = overrides.apply(config), None if timezone is None else parse_zone(timezone)
    for caveat in config.caveats:
        print_err(f"{run} {caveat}")

    with ExitStack() as stack:
        outputs: list[Output] = [JsonLines(print_out, station)]
        if webhook is not None:
            from earmark.runs.webhook import Webhook

            outputs.append(JsonLines(stack.enter_context(Webhook(webhook)).post, station))
        if save:
            outputs.append(EventAudio(save))
        if store:
            in_use = run_in_use(version, run_folder, config, thresholds)
            log = StreamLog(workspace, in_use, live_source.name, station, zone)
            outputs.append(StoredEvents(stack.enter_context(log)))
        # Reading starts first, so that a pipe's clock does not include the time to load the model.
        audio = stack.enter_context(LiveAudio(live_source, channel, zone))
        network = networks.load(run_folder, settings.machine.device)
        with _deferring_interrupt(audio.stop):
            Listener(network, thresholds, zone, outputs).listen(audio)


@contextmanager
def _deferring_interrupt(stop: Callable[[], None]) -> Iterator[None]:
    """Ctrl-C or SIGTERM calls `stop`, so that open events are ended. A second one acts at once."""
    received: list[int] = []

    def handle(number: int, _: object) -> None:
        if received:
            raise KeyboardInterrupt
        received.append(number)
        stop()

    usual = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
    if received:
        raise KeyboardInterrupt
