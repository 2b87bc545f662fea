"""What the columns of a view or a report mean.

A file's opening comment explains its own columns, in lines such as `--   low, high: meaning`.
A report that passes on a view's columns adds the line `--   others: as in VIEW`.
The names that have one meaning everywhere are explained here, and a file may override them.
"""

import re

from earmark import sql

_LINE = re.compile(r"(?m)^--   (\w+(?:, \w+)*): (.+)$")
_COMMON = {
    "dataset": "the dataset's name",
    "version": "the dataset's version",
    "parent": "the dataset that it was made from",
    "parent_version": "the parent's version",
    "clip_id": "the clip, within its dataset",
    "item_id": "the video, URL or local file",
    "group_id": "clips of one group share a split, to prevent data leakage",
    "split": "`train`, `val` or `test`",
    "source": "where the item comes from, such as `youtube`",
    "url": "the item's address",
    "title": "the item's title",
    "start_s": "the start, in seconds from the start of the item",
    "end_s": "the end, in seconds from the start of the item",
    "duration_s": "the whole recording's length in seconds",
    "label": "the sound's name",
    "labels": "the clip's labels. Background has none",
    "recording": "the id of the item's audio, from its content",
    "recording_offset_s": "where in the item its recording starts",
    "sha256": "the hash of the file",
    "bytes": "the file's size",
    "channel": "the one channel that is used, from 0. Null is their mean",
    "licence": "the licence, as the source states it",
    "night": "the date of the job's night",
    "attempt": "the attempt's number for this item, from 1",
    "attempted_at": "when it was tried (UTC)",
    "outcome": "`ok`, `gone`, `restricted`, `transient`, `blocked` or `rejected`",
    "final": "whether it is tried again only on request",
    "cause": "a failure's reason, without its ids, links and numbers",
    "run": "the trained model's name",
    "run_version": "the run's version",
    "trained_at": "when the run was trained (UTC)",
    "score": "the model's score, from 0 to 1",
    "threshold": "the score from which this label is detected",
    "map": "mean average precision (mAP) over the labels",
    "mauc": "the mean ROC-AUC over the labels",
    "ap": "average precision",
    "auc": "the area under the ROC curve",
    "n_clips": "the number of test clips",
    "overlap": "test clips that leak into training, and were kept because the folds are official",
    "not_ready": "test clips with no usable audio",
    "truth": "the ground truth: `label` is the dataset's own, and `human` is annotators' "
    "majority vote",
    "measures": "`test labels`, `listeners` for annotators' votes, or `agreement with the query` "
    "for a crawl's labels",
    "study": "the study's name",
    "condition": "the study's condition",
    "seed": "the random seed",
    "station": "the place or recorder that was monitored",
    "timezone": "the local time zone, if it is known",
    "job": "the job's id",
    "created_at": "when it was made (UTC)",
    "started_at": "when it started (UTC)",
    "latest": "whether this is of the newest version",
    "simulated": "whether it comes from the mock video site",
}


def meanings(select: str) -> dict[str, str]:
    """By column. One that nothing explains is left out."""
    own = {name: text for names, text in _LINE.findall(select) for name in names.split(", ")}
    if view := own.pop("others", "").removeprefix("as in "):
        return meanings(sql.folder("views")[view]) | own
    return _COMMON | own


def about(select: str) -> str:
    """A file's opening comment, without the lines on columns."""
    lines = re.split(r"\n(?!--)", select, maxsplit=1)[0].splitlines()
    return " ".join(line.removeprefix("--").strip() for line in lines if not _LINE.match(line))
