"""Teaching a model a user's answers, and testing it on them by cross-validation.

A probe's head is fine-tuned. Of any other model, only the thresholds follow the answers.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from earmark.errors import InputError
from earmark.metrics.thresholds import DEFAULT_THRESHOLD, follow_answers
from earmark.nn import teaching as fine_tuning
from earmark.nn.devices import single_threaded
from earmark.nn.models import Tagger
from earmark.nn.segment_labels import Projection
from earmark.nn.teaching import AnsweredSpan, LabelledExcerpt, Replay
from earmark.progress import pluralise, progress
from earmark.runs import best_version, catalog, saved_model
from earmark.runs.answer_audio import AnswerAudio, Floats
from earmark.runs.answers import span_key
from earmark.runs.catalog import TrainedRun
from earmark.runs.saved_model import ModelConfig, Untaught
from earmark.workspace import WorkspaceDir, versions
from earmark.workspace.label_keys import label_key
from earmark.workspace.schemas.teaching import Answer, AnswerScore

log = logging.getLogger(__name__)

_N_FOLDS = 5


@dataclass(frozen=True)
class UntaughtModel:
    name: str
    key: str
    config: ModelConfig
    model: Tagger
    replay: Replay | None  # None if it cannot be fine-tuned.


def teach(
    workspace: WorkspaceDir, untaught: UntaughtModel, answers: Sequence[Answer], device: str
) -> tuple[ModelConfig, list[AnswerScore]]:
    """Change the model's weights in place. Returns its config, and the scores of its test."""
    config, model = untaught.config, untaught.model
    if not answers:
        return config, []
    labels = _labels(untaught, answers)
    columns = {label_key(label): column for column, label in enumerate(labels)}
    if unknown := sorted({a.label for a in answers if label_key(a.label) not in columns}):
        unused = "label[s] [has|have] answers, which are unused as the run lacks [it|them]"
        log.warning("%s: %s.", pluralise(len(unknown), unused), ", ".join(unknown))
    answers = [answer for answer in answers if label_key(answer.label) in columns]
    column = np.array([columns[label_key(answer.label)] for answer in answers], int)
    correct, folds = np.array([answer.correct for answer in answers], bool), _folds(answers)
    n_new = len(labels) - len(config.labels)
    start = np.array([*config.thresholds, *[DEFAULT_THRESHOLD] * n_new])

    audio = AnswerAudio(workspace, answers, config.spec, device)
    is_tuned = bool(untaught.replay)
    if untaught.replay:
        scores = _fine_tune(untaught, untaught.replay, labels, start, answers, folds, audio)
        final_scores = audio.scores(model, labels, answers)  # Unlike `scores`, not out of fold.
    else:
        scores = final_scores = audio.scores(model, labels, answers)

    def thresholds_from(used: NDArray[np.bool_]) -> Floats:
        return follow_answers(start, column[used], correct[used], scores[used], is_tuned)

    # An answer's own fold has no part in the threshold that it is tested at.
    without = {fold: thresholds_from(folds != fold) for fold in set(folds.tolist())}
    thresholds = thresholds_from(np.ones(len(answers), bool))
    is_learnt = (final_scores >= thresholds[column]) == correct
    tested = [
        AnswerScore(
            *(None, answer.answer_id, span_key(answer), scores[at]),
            threshold=without[folds[at]][column[at]],
            is_learnt=bool(is_learnt[at]),
        )
        for at, answer in enumerate(answers)
    ]
    for earlier in _earlier_versions(workspace, untaught.name):
        with suppress(InputError):  # Its weights are damaged, or its code may not be run.
            tested += _scores_of(workspace, earlier, answers, device)
    taught = {
        "labels": labels,
        "thresholds": tuple(thresholds.tolist()),
        "untaught": Untaught(
            key=untaught.key, thresholds=config.thresholds, is_fine_tuned=is_tuned
        ),
    }
    return config.model_copy(update=taught), tested


def _labels(untaught: UntaughtModel, answers: Sequence[Answer]) -> tuple[str, ...]:
    """The model's labels, then the user's own."""
    labels = {label_key(label): label for label in untaught.config.labels}
    for answer in answers if untaught.replay else ():
        if answer.adds_label and answer.correct:
            labels.setdefault(label_key(answer.label), answer.label)
    return tuple(labels.values())


def _folds(answers: Sequence[Answer]) -> NDArray[np.int64]:
    """Each answer's fold, by recording. A lone recording is divided where its copies part."""
    groups: dict[Answer, object] = {answer: answer.recording for answer in answers}
    if len(set(groups.values())) == 1:
        start_s, end_s = 0.0, 0.0
        for answer in sorted(answers, key=lambda answer: answer.audio_start_s):
            start_s = answer.audio_start_s if answer.audio_start_s >= end_s else start_s
            groups[answer], end_s = start_s, max(end_s, answer.audio_end_s)
    # Assigned in order of label, so that each label's few examples lie in different folds.
    ordered = sorted(answers, key=lambda answer: (not answer.correct, label_key(answer.label)))
    turns = {group: turn for turn, group in enumerate(dict.fromkeys(map(groups.get, ordered)))}
    return np.array([turns[groups[answer]] % _N_FOLDS for answer in answers], np.int64)


def _fine_tune(
    untaught: UntaughtModel,
    replay: Replay,
    labels: Sequence[str],
    thresholds: Floats,
    answers: Sequence[Answer],
    folds: NDArray[np.int64],
    audio: AnswerAudio,
) -> Floats:
    """Fine-tune without each fold and then with all of them. Returns the out-of-fold scores."""
    model, seed = untaught.model.cpu(), untaught.config.settings.seed
    start = fine_tuning.with_new_labels(model.state_dict(), len(labels))
    model.n_labels = len(labels)
    model.load_weights(start)
    excerpts = _excerpts(model, labels, thresholds, answers, audio)
    fit = partial(fine_tuning.fine_tune, start, torch.from_numpy(thresholds), replay, seed=seed)
    fold_of_copy = {answer.audio: fold for answer, fold in zip(answers, folds, strict=True)}
    held_out = [*sorted(set(folds.tolist())), None]  # The last model is the one that is kept.
    used = [[e for copy, e in excerpts.items() if fold_of_copy[copy] != f] for f in held_out]
    scores, title = np.zeros(len(answers)), pluralise(len(answers), "answer[s]")
    with (
        progress(f"Teaching {untaught.name} {title}", len(used)) as advance,
        _one_per_core() as pool,
    ):
        for fold, weights in zip(held_out, pool.map(fit, used), strict=True):
            model.load_weights(weights)
            if rows := np.flatnonzero(folds == fold).tolist():
                scores[rows] = audio.scores(model, labels, [answers[row] for row in rows])
            advance(1)
    return scores


@contextmanager
def _one_per_core() -> Iterator[ThreadPoolExecutor]:
    """A head's operations are too small to divide, so each core trains a head of its own."""
    with single_threaded() as n_threads, ThreadPoolExecutor(n_threads) as pool:
        yield pool


def _excerpts(
    model: Tagger,
    labels: Sequence[str],
    thresholds: Floats,
    answers: Sequence[Answer],
    audio: AnswerAudio,
) -> dict[str, LabelledExcerpt]:
    """Each copy of audio, with segment labels."""
    weights, columns = model.state_dict(), {label_key(x): i for i, x in enumerate(labels)}
    projection = Projection(weights["centre"], weights["axes"])
    by_copy, by_recording = defaultdict(list), defaultdict(list)
    for answer in answers:
        by_copy[answer.audio].append(answer)
        by_recording[answer.recording].append(answer)
    excerpts = {}
    for copy, own in by_copy.items():
        frames, first = torch.tensor(audio.frames(copy)), own[0]
        with torch.no_grad():
            doubtful = model([frames])[0].sigmoid().numpy() >= thresholds
        for other in by_recording[first.recording]:
            overlaps = other.start_s < first.audio_end_s and other.end_s > first.audio_start_s
            if overlaps and other.audio != copy:
                doubtful[audio.segments_of(other, model, within=first)] = True
        spans = [
            AnsweredSpan(audio.segments_of(a, model), columns[label_key(a.label)], a.correct)
            for a in own
        ]
        levels_db = audio.levels_db(copy, len(doubtful))
        excerpts[copy] = LabelledExcerpt.from_answers(
            projection.segments(frames), spans, levels_db, doubtful
        )
    return excerpts


def _earlier_versions(workspace: WorkspaceDir, name: str) -> list[TrainedRun]:
    """The latest, which is what the user had before, and the best, which is the one to beat."""
    found = {}
    if versions.history(workspace, "run", name):
        for reference in (name, f"{name}@{best_version.BEST}"):
            with suppress(InputError):  # Its weights were deleted.
                run = catalog.find(workspace, reference)
                found[run.version] = run
    return list(found.values())


def _scores_of(
    workspace: WorkspaceDir, run: TrainedRun, answers: Sequence[Answer], device: str
) -> list[AnswerScore]:
    """An earlier version's scores. For the answers that it was taught, they are out of fold."""
    known = {
        row.span: (row.score, row.threshold)
        for row in catalog.answer_scores(workspace, run)
        if row.earlier_version is None
    }
    if new := [answer for answer in answers if span_key(answer) not in known]:
        config, model = run.config, saved_model.load_model(run.folder)
        scores = AnswerAudio(workspace, new, config.spec, device).scores(model, config.labels, new)
        thresholds = dict(zip(map(label_key, config.labels), config.thresholds, strict=True))
        for answer, score in zip(new, scores, strict=True):
            known[span_key(answer)] = score, thresholds.get(label_key(answer.label), 1.0)
    return [
        AnswerScore(run.version.number, answer.answer_id, key, *known[key])
        for answer, key in zip(answers, map(span_key, answers), strict=True)
    ]
