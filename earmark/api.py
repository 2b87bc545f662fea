"""earmark from Python. Nothing here writes to a workspace or starts Prefect."""

import logging
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb
import pyarrow as pa

from earmark import sql, workspace
from earmark.errors import InputError
from earmark.nn.registry import AUTO_ENCODER, ModelName, takes_encoder
from earmark.progress import inflect
from earmark.workspace import database
from earmark.workspace.schemas.datasets import SPLITS, Split
from earmark.workspace.settings import TrainSettings
from earmark.workspace.settings_file import read_settings, with_options

if TYPE_CHECKING:
    from earmark.export.torch_dataset import FeatureDataset
    from earmark.workspace.schemas.datasets import ResolvedClip
    from earmark.workspace.versions import Version

log = logging.getLogger(__name__)

AnyPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Event:
    """A detected sound event: a label, and its span in a file."""

    start_s: float
    end_s: float
    label: str
    score: float
    """The highest of its segments' scores, from 0 to 1."""


@dataclass(frozen=True)
class Run:
    """A trained model. Get one from `Workspace.run` or `load_run`."""

    folder: Path
    """All that the model needs. A copy of it works on any machine."""
    labels: tuple[str, ...]
    thresholds: dict[str, float]
    """Each label's detection threshold, on a segment's score."""
    device: str

    def tag(
        self,
        file: AnyPath,
        *,
        threshold: float | Mapping[str, float] | None = None,
        false_alarms_per_hour: float | None = None,
        channel: int | None = None,
    ) -> list[Event]:
        """The events in an audio or video file, by their start, as `earmark detect` finds them.

        `threshold`, from 0 to 1, takes the place of each label's own, or as a dict of some labels'.
        For a probe, `false_alarms_per_hour` chooses the thresholds. `channel`, counted from 1, is
        used alone, in place of the mean of them all.
        """
        from earmark.audio.decode import UnreadableAudioError
        from earmark.runs import saved_model
        from earmark.runs.detect_files import detect_file, display_name
        from earmark.runs.threshold_overrides import ThresholdOverrides

        by_label, every = (threshold, None) if isinstance(threshold, Mapping) else ({}, threshold)
        for score in (*by_label.values(), every or 0):
            if not 0 <= score <= 1:
                raise InputError(f"threshold is a score from 0 to 1, not {score:g}.")
        if every is not None and false_alarms_per_hour is not None:
            raise InputError("Give threshold or false_alarms_per_hour, not both.")
        overrides = ThresholdOverrides(by_label, every, false_alarms_per_hour, self.thresholds)
        thresholds = overrides.apply(saved_model.read(self.folder))
        if channel is not None and channel < 1:
            raise InputError(f"channel counts from 1, so it cannot be {channel}.")
        name = os.path.expanduser(file)  # noqa: PTH111, which raises on "~draft.wav"
        try:
            events = detect_file(name, self.folder, thresholds, channel, self.device)
        except UnreadableAudioError as reason:
            raise InputError(f"{display_name(name)} {reason}.") from None
        return [Event(**row) for row in events.drop_columns("clip_id").to_pylist()]


class Workspace:
    """A workspace, to read from. It holds nothing open, and each call sees the latest commits."""

    def __init__(self, folder: AnyPath) -> None:
        self._workspace = workspace.WorkspaceDir.at(Path(folder))
        if not self._workspace.exists:
            raise InputError(f"There is no workspace at {self.folder}.")

    def __repr__(self) -> str:
        return f"earmark.open({str(self.folder)!r})"

    @property
    def folder(self) -> Path:
        return self._workspace.root

    def sql(self, query: str, /, **parameters: object) -> pa.Table:
        """The result of a query on the views, or of a named report. `$name` is a parameter."""
        query = sql.folder("reports").get(query, query)
        if not parameters:
            return database.user_query(self._workspace, query)
        with database.connect(self._workspace, query) as connection:
            try:
                return connection.sql(query, params=parameters).to_arrow_table()
            except duckdb.Error as error:
                raise InputError(str(error).partition("\n\n")[0]) from None

    def features(
        self,
        dataset: str,
        *,
        split: Split | None = None,
        model: ModelName = "walnet",
        encoder: str | None = None,
        labels: Sequence[str] | None = None,
    ) -> "FeatureDataset":
        """What `earmark features` cached for a model, of the clips that have audio.

        "train" and "val" are without the clips that `earmark train` leaves out as leaks.
        `split` is every split unless given. `encoder` is the probe's, by default `train.encoder`.
        `labels` orders the targets. By default they are all the dataset's, whatever the split.
        """
        from earmark.audio import features
        from earmark.audio.pretrained import NotDownloadedError
        from earmark.audio.specs import spec_for
        from earmark.datasets import catalog, local_files
        from earmark.export.torch_dataset import FeatureDataset
        from earmark.runs import kept_encoder, selection

        if split not in (None, *SPLITS):
            raise InputError(f'No split "{split}". There are: {", ".join(SPLITS)}.')
        if isinstance(labels, str):
            raise InputError(f'labels should be a list, such as ["{labels}"].')
        if encoder and not takes_encoder(model):
            raise InputError(f'{model} uses no encoder. Leave it out, or add model="probe".')
        if encoder and os.path.isdir(encoder):  # noqa: PTH112
            encoder = os.path.realpath(encoder)
        here = self._workspace
        version = catalog.find(here, dataset)
        source = with_options(read_settings(here).train, encoder=encoder).encoder
        if source == AUTO_ENCODER:
            source = kept_encoder.of_work_on(here, version.name) or source
        options = ["--spec", model, *(["--encoder", encoder] if encoder else [])]
        command = shlex.join(["earmark", "features", str(version), *options, "-w", str(here.root)])
        try:
            spec = spec_for(with_options(TrainSettings(), model=model).model, source, here.root)
        except NotDownloadedError as error:
            raise InputError(f"{error} Run `{command}`.") from None

        all_clips = catalog.load_clips(here, version)
        clips = [clip for clip in all_clips if split in (None, clip.split)]
        if not clips:
            raise InputError(f"{version} has no {split} clips.")
        if features.missing_blocks(here, clips, spec) or not local_files.are_as_recorded(
            here, clips
        ):
            raise InputError(f"The {spec.noun} of {version} are not all cached. Run `{command}`.")
        if not (ready := [clip for clip in clips if clip.status == "ready"]):
            fetch = shlex.join(["earmark", "fetch", str(version), "-w", str(here.root)])
            raise InputError(f"None of those clips has audio. Run `{fetch}`, then `{command}`.")
        if left_out := len(clips) - len(ready):
            lack = inflect(left_out, "[has|have] no usable audio, and [is|are] left out")
            log.warning("%d of %d clips %s.", left_out, len(clips), lack)
        if split in ("train", "val"):
            ready = self._without_leaks(version, split, ready)
        return FeatureDataset(
            here, ready, labels or selection.unique_labels(all_clips), spec, command
        )

    def _without_leaks(
        self, dataset: "Version", split: Split, clips: "list[ResolvedClip]"
    ) -> "list[ResolvedClip]":
        """The clips of a split that `earmark train` would use."""
        from earmark.curation.dedup import unstored_duplicates
        from earmark.runs.leakage import LeakageFilter

        leakage = LeakageFilter(self._workspace, dataset, dataset)
        compared = leakage.to_fingerprint(clips if split == "train" else [])[dataset]
        keep = leakage.for_training if split == "train" else leakage.for_validation
        kept = keep(clips, unstored_duplicates(self._workspace, compared))
        if not kept.clips:
            raise InputError(
                f"Every {split} clip of {dataset} shares audio with a held-out clip (data leakage)."
            )
        if count := len(kept.dropped):
            leak = inflect(count, "[shares|share] audio with held-out clips, and [is|are] left out")
            log.warning("%d of %d clips %s.", count, len(clips), leak)
        return kept.clips

    def run(self, name: str, *, device: str | None = None, allow_model: str | None = None) -> Run:
        """A run, as NAME, NAME@VERSION or NAME@best. `device` is `machine.device` unless given.

        `allow_model` is as in `load_run`.
        """
        from earmark.runs import catalog
        from earmark.runs.threshold_overrides import ThresholdOverrides

        found, settings = catalog.find(self._workspace, name), read_settings(self._workspace)
        device = device or settings.machine.device
        run = load_run(found.folder, device=device, allow_model=allow_model)
        chosen = ThresholdOverrides(from_settings=settings.detect.thresholds).apply(found.config)
        return replace(run, thresholds=dict(zip(run.labels, chosen, strict=True)))


def open(folder: AnyPath | None = None) -> Workspace:
    """The workspace in a folder. Otherwise EARMARK_WORKSPACE, else ./workspace."""
    return Workspace(folder or os.environ.get("EARMARK_WORKSPACE") or "workspace")


def load_run(folder: AnyPath, *, device: str = "auto", allow_model: str | None = None) -> Run:
    """The run in a folder, which needs no workspace and no network. Opening it runs no code.

    Tagging with a user's own model runs that model's code, so it is refused unless you have trained
    the same code on this machine, or allow it: `allow_model` is the hash that the refusal gives.
    """
    from earmark.runs import model_source, saved_model

    path = Path(folder).expanduser().resolve()
    config = saved_model.read(path)
    if allow_model:
        model_source.allow_in_this_process(allow_model)
    thresholds = dict(zip(config.labels, config.thresholds, strict=True))
    return Run(path, config.labels, thresholds, device)
