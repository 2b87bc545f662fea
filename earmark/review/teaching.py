"""A session of teaching on a user's own recordings: what was found, answered and trained."""

import logging
import threading
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from earmark.audio.decode import UnreadableAudioError
from earmark.errors import InputError, as_user_error
from earmark.report.answer_test import AnswerTest, summarise
from earmark.review import active_learning
from earmark.review.active_learning import Candidate, LabelledSpan, Scan
from earmark.review.recordings import OwnRecording, find_files
from earmark.runs import answers, catalog
from earmark.runs.answers import NewAnswer
from earmark.runs.catalog import TrainedRun
from earmark.runs.threshold_overrides import ThresholdOverrides
from earmark.workspace import WorkspaceDir
from earmark.workspace.label_keys import spellings
from earmark.workspace.schemas.teaching import Answer
from earmark.workspace.settings_file import read_settings
from earmark.workspace.versions import Version

log = logging.getLogger(__name__)

_ORIGIN = "review"
Teach = Callable[[str], Version]  # Trains a run, given as NAME or NAME@VERSION, on its answers.


@dataclass(frozen=True)
class Training:
    """What came of one press of Train again."""

    before: TrainedRun
    scans_before: dict[str, Scan]
    test: AnswerTest | None = None
    error: str | None = None


def span_of(answer: Answer) -> LabelledSpan:
    return LabelledSpan(answer.recording, answer.start_s, answer.end_s, answer.label)


class TeachingSession:
    """Thread-safe: its collections are replaced and never changed, so only writers take the lock.

    One background thread trains when it is asked to, and otherwise scores recordings in turn.
    """

    def __init__(
        self, workspace: WorkspaceDir, paths: Sequence[Path], reference: str, teach: Teach
    ) -> None:
        """Scores the first recording that can be read. `working` goes on with the rest."""
        self.workspace, self._teach = workspace, teach
        self._files = find_files(paths)
        self._use(catalog.find(workspace, reference))
        # A bare name stays bare, so that a version which a night adds meanwhile is the one taught.
        self._reference = str(self.run.version) if "@" in reference else self.run.version.name
        self.recordings: dict[str, OwnRecording] = {}  # By id.
        self.scans: dict[str, Scan] = {}  # By recording.
        self.faults: dict[Path, str] = {}  # Why a file could not be scored.
        self.answers = answers.current(workspace, self.run.version.name)
        self.skipped: dict[LabelledSpan, int] = {}  # With the id of the answer before the skip.
        self.training: Training | None = None
        self._batch: int | None = None
        self._lock = threading.Condition()
        self._is_training = self._is_closed = False
        self._unscored = list(self._files)
        while self._unscored and not self.scans:
            log.info("Scoring %s", self._files[self._unscored[0]])
            self._score_next()
        if not self.scans:
            raise InputError("No file held sound that could be read.")

    @contextmanager
    def working(self) -> Iterator[None]:
        """Run the background thread. It ends with the step that it is in."""
        thread = threading.Thread(target=self._work, name="teaching", daemon=True)
        thread.start()
        try:
            yield
        finally:
            with self._lock:
                self._is_closed = True
                self._lock.notify()
            if self.activity:
                log.info(
                    "Waiting for the training or scoring that has begun. Ctrl-C again stops it."
                )
            thread.join()

    @property
    def activity(self) -> str | None:
        """What the background thread is doing."""
        total, left = len(self._files), len(self._unscored)
        if self._is_training:
            return "Training"
        return f"Scoring recording {total - left + 1:,} of {total:,}" if left else None

    @property
    def labels(self) -> dict[str, str]:
        """By key: the run's labels, and the new ones that answers have named."""
        return spellings([*self.run.config.labels, *(each.label for each in self.answers)])

    def answers_here(self) -> list[Answer]:
        """The current answers about these recordings, wherever they were given."""
        return [each for each in self.answers if each.recording in self.recordings]

    def open_candidates(self) -> list[Candidate]:
        found = (each for scan in self.scans.values() for each in scan.candidates)
        return active_learning.unanswered(found, self._asked())

    def next_question(self, candidates: Sequence[Candidate]) -> Candidate | None:
        return active_learning.most_informative(candidates, self._asked())

    def answer(self, span: LabelledSpan, correct_by_label: dict[str, bool]) -> None:
        """Store answers about one span in one commit. Saying the same again writes nothing."""
        recording = self.recordings[span.recording]
        recording.cache()  # The answer's audio is copied from there.
        with self._lock:
            earlier = {span_of(each): each.correct for each in self.answers}
            said = {replace(span, label=label): yes for label, yes in correct_by_label.items()}
            if not (new := [each for each in said if earlier.get(each) != said[each]]):
                return
            if any(old != each and old.matches(each) for old in earlier for each in new):
                self._batch = None  # Only a later batch replaces an answer about another span.
            rows = [
                NewAnswer(recording.source, each.start_s, each.end_s, each.label, said[each])
                for each in new
            ]
            run = self.run.version
            self._batch = answers.add(self.workspace, str(run), rows, _ORIGIN, self._batch)[0].batch
            self.answers = answers.current(self.workspace, run.name)

    def take_back(self, answer_ids: Iterable[int]) -> None:
        with self._lock:
            if ids := {each.answer_id for each in self.answers_here()}.intersection(answer_ids):
                answers.take_back(self.workspace, sorted(ids))
                self.answers = answers.current(self.workspace, self.run.version.name)

    def set_skipped(self, span: LabelledSpan, is_skipped: bool) -> None:
        with self._lock:
            others = {each: after for each, after in self.skipped.items() if each != span}
            latest = max((each.answer_id for each in self.answers), default=0)
            self.skipped = others | {span: latest} if is_skipped else others

    def last_step(self) -> tuple[LabelledSpan, list[Answer]] | None:
        """What Undo takes back: the answers of one commit, or a skip, which has none."""
        given = [each for each in self.answers_here() if each.origin == _ORIGIN]
        if self.skipped:
            span, after = next(reversed(self.skipped.items()))
            if not given or given[-1].answer_id <= after:
                return span, []
        together = [each for each in given if each.answered_at == given[-1].answered_at]
        return (span_of(together[0]), together) if together else None

    def request_training(self) -> None:
        with self._lock:
            self._is_training = True
            self._lock.notify()

    def changed_detections(self, training: Training) -> list[dict[str, object]]:
        """For each label, its events before and now, in the recordings that both have scored."""
        counts: dict[str, Counter[str]] = {label: Counter() for label in self.run.config.labels}
        for recording, now in self.scans.items():
            before = training.scans_before.get(recording)
            if before and before.run.key == training.before.key and now.run.key == self.run.key:
                for column, spans in {
                    "before": before.events,
                    "now": now.events,
                    "gone": active_learning.unmatched(before.events, now.events),
                    "new": active_learning.unmatched(now.events, before.events),
                }.items():
                    for span in spans:
                        counts.setdefault(span.label, Counter())[column] += 1
        columns = ("before", "now", "gone", "new")
        return [{"label": label} | {c: of[c] for c in columns} for label, of in counts.items()]

    def _asked(self) -> list[LabelledSpan]:
        return [*map(span_of, self.answers_here()), *self.skipped]

    def _use(self, run: TrainedRun) -> None:
        settings = read_settings(self.workspace)
        overrides = ThresholdOverrides(from_settings=settings.detect.thresholds)
        self._thresholds, self._device = overrides.apply(run.config), settings.machine.device
        self.run = run

    def _work(self) -> None:
        while True:
            with self._lock:
                self._lock.wait_for(lambda: self._is_closed or self.activity)
            if self._is_closed:
                return
            if self._is_training:
                self._train()
            else:
                try:
                    self._score_next()
                except Exception as error:
                    self._pass_over(self._unscored[0], f"could not be scored. {_explain(error)}")

    def _train(self) -> None:
        before, scans = self.run, self.scans
        try:
            version = self._teach(self._reference)
            test = summarise(self.workspace, version)
            self._use(catalog.find(self.workspace, str(version)))
        except Exception as error:
            self.training = Training(before, scans, error=_explain(error))
        else:
            self.training = Training(before, scans, test)
            if self.run.key != before.key:
                self._unscored = list(self._files)
        self._is_training = False

    def _score_next(self) -> None:
        path = self._unscored[0]
        try:
            self._score(path)
        except UnreadableAudioError as reason:
            self._pass_over(path, f"{reason}.")
        else:
            self.faults = {each: why for each, why in self.faults.items() if each != path}
            self._unscored = self._unscored[1:]

    def _score(self, path: Path) -> None:
        opened = (each for each in self.recordings.values() if each.source.path == path)
        recording = next(opened, None) or OwnRecording(self.workspace, path, self._files[path])
        if (first := self.recordings.get(recording.id, recording)) is not recording:
            log.info("%s is the same as %s, so it is shown once.", recording.name, first.name)
            return
        recording.require_unchanged()
        recording.cache()
        scan = active_learning.scan(recording, self.run, self._thresholds, self._device)
        self.recordings = self.recordings | {recording.id: recording}
        self.scans = self.scans | {recording.id: scan}

    def _pass_over(self, path: Path, reason: str) -> None:
        self.faults = self.faults | {path: f"{self._files[path]} {reason}"}
        self._unscored = self._unscored[1:]
        log.warning("%s", self.faults[path])


def _explain(error: Exception) -> str:
    """For the page. The background thread outlives any error, so that answers can go on."""
    if known := as_user_error(error):
        return str(known)
    log.error("%s", "".join(traceback.format_exception(error)))
    return "There was an unexpected error, which the terminal shows."
