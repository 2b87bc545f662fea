"""The figures of docs/cleaning.md and of the probe, from earmark's own flows and defaults.

    python benchmarks/cleaning.py DATA WORKSPACE [probe] [audit] [crawl] [unharmed] [hard]

DATA holds esc10/, urbansound8k/ and backgrounds/. What the workspace already holds is not done
again. `audit` sets cleanlab beside earmark if it is installed, which it need not be.
"""

import argparse
import csv
import importlib.util
import logging
from pathlib import Path
from statistics import mean, stdev

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.preprocessing import scale

from earmark.audio.specs import spec_for
from earmark.datasets import catalog, corruption, importing
from earmark.datasets.manifest import ImportOptions
from earmark.orchestration.jobs import Job
from earmark.orchestration.launch import Launcher
from earmark.runs import selection
from earmark.sandbox.design import Design
from earmark.sandbox.synthetic_datasets import import_list, serve_for_workspace
from earmark.sandbox.world import World
from earmark.workspace import WorkspaceDir, database
from earmark.workspace.crawl_settings import CrawlSettings
from earmark.workspace.settings import JobConfig, TrainSettings

SEEDS = (0, 1, 2)
MORE_SEEDS = (0, 1, 2, 3, 4)  # For a difference that is smaller than that between two seeds.
VIDEOS_PER_LABEL = 20
CLEANLAB_C = (0.0001, 0.001, 0.01, 0.1)


class Bench:
    def __init__(self, data, workspace, launcher):
        self.data, self.workspace, self.launcher = data, workspace, launcher

    def launch(self, flow, config=None, **arguments):
        job = Job.new(self.workspace, flow, config or JobConfig(), replace=True, **arguments)
        return self.launcher.launch(job)

    def imported(self, name, format, folder, **options):
        path, options = self.data / folder, ImportOptions(**options)
        spec = importing.import_spec(self.workspace, name, format, path, options)
        return importing.import_dataset(self.workspace, spec, path, options)[0]

    def rows(self, select, **parameters):
        return database.rows(self.workspace, select, **parameters)

    def score(self, dataset, held_out, metric, model="walnet", seed=0):
        """Train on one dataset, and validate and test on another."""
        config = JobConfig(train=TrainSettings(model=model, seed=seed))
        name = f"{dataset.name}-{model}{seed}"
        run = self.launch("train", config, dataset=str(dataset), val=str(held_out), run=name)
        self.launch("evaluate", run=str(run), dataset=str(held_out))
        [row] = self.rows(
            "SELECT value FROM metrics WHERE run = $run AND run_version = $run_version "
            "AND metric = $metric AND split = 'test' AND truth = 'label'",
            metric=metric,
            **run.columns,
        )
        return row["value"]

    def training_clips(self, dataset):
        clips = catalog.load_clips(self.workspace, dataset)
        return [clip for clip in clips if (clip.split, clip.status) == ("train", "ready")]

    def maps(self, dataset, held_out, model="walnet", seeds=SEEDS):
        found = [self.score(dataset, held_out, "map", model, seed) for seed in seeds]
        clips = self.training_clips(dataset)
        seconds = sum(clip.end_s - clip.start_s for clip in clips)
        show(f"mAP of {model} on {dataset} ({len(clips)} clips, {seconds:.0f} s)", found)
        return np.array(found)

    def cleaned(self, dataset):
        name = f"{dataset.name}-clean"
        cleaned = self.launch("clean", dataset=str(dataset), name=name, curated=None)
        select = "SELECT action, count(*) AS n FROM decisions WHERE dataset = $name GROUP BY 1"
        actions = {row["action"]: row["n"] for row in self.rows(select, name=name)}
        print(cleaned, actions, flush=True)
        return cleaned


def show(title, values, digits=3):
    each = ", ".join(f"{value:.{digits}f}" for value in values)
    print(f"{title}: {mean(values):.{digits}f} ({each})", flush=True)


def rotations(bench):
    """ESC-10, with each fold in turn for testing and the one before it for validation."""
    for turn in range(5):
        folds = "{},{},{}/{}/{}".format(*((turn + each) % 5 + 1 for each in range(5)))
        yield bench.imported(f"esc10-turn{turn}", "esc", "esc10", folds=folds)


def probe(bench):
    accuracies = [bench.score(each, each, "accuracy", model="probe") for each in rotations(bench)]
    show("Accuracy of the probe on ESC-10", accuracies)


def audit(bench):
    for name, format in (("esc10", "esc"), ("urbansound8k", "urbansound8k")):
        original = bench.imported(f"{name}-all", format, name, split="train")
        ours, theirs = [], []
        for seed in SEEDS:
            spec = corruption.corruption_spec(original, 60, seed, f"{name}-r60-seed{seed}")
            dataset = corruption.corrupt(bench.workspace, spec)
            bench.launch("audit", dataset=str(dataset))
            found = bench.rows(
                "SELECT clip_id, suspicion, change IS NOT NULL AS moved FROM audit "
                "LEFT JOIN moved_labels USING (dataset, clip_id, label) WHERE dataset = $name",
                name=dataset.name,
            )
            moved = {row["clip_id"]: row["moved"] for row in found}
            ours.append(roc_auc_score(list(moved.values()), [row["suspicion"] for row in found]))
            if importlib.util.find_spec("cleanlab"):
                theirs.append(cleanlab_aurocs(bench.workspace, dataset, moved))
        show(f"AUROC of audit on {len(moved)} clips of {name}", ours, digits=4)
        if theirs:
            best = max(zip(*theirs, strict=True), key=mean)
            show("AUROC of cleanlab, at its best setting", best, digits=4)


def cleanlab_aurocs(workspace, dataset, moved):
    """By each of its scores, from logistic regressions on each clip's mean embedding."""
    from cleanlab.rank import get_label_quality_scores

    clips = [clip for clip in catalog.load_clips(workspace, dataset) if clip.clip_id in moved]
    spec = spec_for("probe", TrainSettings().encoder, Path())
    frames = selection.features(workspace, clips, spec)
    embeddings = scale([frames.read(i).mean(axis=0, dtype=float) for i in range(len(clips))])
    # A rotation changes no regression, and this one leaves fewer columns.
    values, vectors = np.linalg.eigh(embeddings @ embeddings.T)
    rotated = (vectors * np.sqrt(values.clip(0))).astype(np.float32)
    labels = np.unique([clip.labels[0] for clip in clips], return_inverse=True)[1]
    folds = list(StratifiedGroupKFold(5).split(labels, labels, [clip.group_id for clip in clips]))
    aurocs = []
    for c in CLEANLAB_C:
        model = LogisticRegression(C=c, max_iter=300)
        probabilities = cross_val_predict(model, rotated, labels, cv=folds, method="predict_proba")
        for method in ("self_confidence", "normalized_margin", "confidence_weighted_entropy"):
            quality = get_label_quality_scores(labels, probabilities, method=method)
            aurocs.append(roc_auc_score([moved[clip.clip_id] for clip in clips], -quality))
    return aurocs


def crawl(bench):
    raw, true, held_out = sandbox(bench)
    best, worst, cleaned = (
        bench.maps(each, held_out).mean() for each in (true, raw, bench.cleaned(raw))
    )
    print(f"clean recovers {(cleaned - worst) / (best - worst):.0%} of the gap (simulated)")


def sandbox(bench):
    """A crawl, the true events of its videos, and the clean sets."""
    workspace, lists = bench.workspace, bench.workspace.root / "sandbox"
    world = World(
        Design(
            sounds=bench.data / "esc10",
            backgrounds=bench.data / "backgrounds",
            distractors=without_dogs(bench.data, lists / "distractors"),
            videos_per_label=2 * VIDEOS_PER_LABEL,  # Some are dead, or unusable.
            video_s=(15, 25),
            density=0.1,
            wrong_hits=0.4,
            listed_per_label=0,
        )
    )
    with serve_for_workspace(workspace, world, lists) as site:
        held_out = import_list(workspace, "held-out", site.write_lists(lists).clean)
        bench.launch("fetch", dataset=str(held_out))
        settings = CrawlSettings(
            labels=world.labels, source=site.url, limit=VIDEOS_PER_LABEL, split="train"
        )
        raw = bench.launch("crawl", JobConfig(crawl=settings), dataset="raw")
    spans = [
        (clip.url, event.label, event.start_s, event.end_s, "train")
        for clip in catalog.load_clips(workspace, raw)
        if clip.status == "ready"
        for event in world.videos[clip.url.rpartition("/")[2]].events
    ]
    with (lists / "true.csv").open("w", encoding="utf-8") as file:
        csv.writer(file).writerows([("source", "labels", "start", "end", "split"), *spans])
    return raw, import_list(workspace, "true", lists / "true.csv"), held_out


def without_dogs(data, folder, folds="12"):
    """Links to UrbanSound8K's files. A name's second number is the class, and 3 is dog_bark."""
    folder.mkdir(parents=True, exist_ok=True)
    for file in data.glob(f"urbansound8k/audio/fold[{folds}]/*-*"):
        if file.name.split("-")[1] != "3" and not (folder / file.name).exists():
            (folder / file.name).symlink_to(file.resolve())
    return folder


def unharmed(bench):
    """Where `clean` changes nothing, a seed gives the same model, so none is trained."""
    pairs = [(dataset, bench.cleaned(dataset)) for dataset in rotations(bench)]
    changed = [pair for pair in pairs if len({training_labels(bench, each) for each in pair}) > 1]
    print(f"clean changes {len(changed)} of {len(pairs)} training sets", flush=True)
    for model in ("probe", "walnet") if changed else ():
        costs = []
        for pair in changed:
            before, after = (bench.maps(each, pair[0], model, MORE_SEEDS) for each in pair)
            costs += list(before - after)
        error = stdev(costs) / len(costs) ** 0.5
        print(f"There it costs {model} {mean(costs):.3f} mAP, with a standard error of {error:.3f}")


def training_labels(bench, dataset):
    return tuple((clip.clip_id, clip.labels) for clip in bench.training_clips(dataset))


def hard(bench):
    """UrbanSound8K's labels are right, but hard to tell apart, so `clean` does drop some."""
    for seed in SEEDS:
        dataset = bench.imported(f"us-dealt{seed}", "urbansound8k", "urbansound8k", seed=seed)
        for each in (dataset, bench.cleaned(dataset)):
            bench.maps(each, dataset, "probe", seeds=[0])


def main():
    parts = {part.__name__: part for part in (probe, audit, crawl, unharmed, hard)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("workspace", type=WorkspaceDir.at)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    options = parser.parse_args()
    logging.getLogger("earmark").setLevel(logging.WARNING)
    options.workspace.create()
    with Launcher() as launcher:
        for name in options.parts or parts:
            parts[name](Bench(options.data, options.workspace, launcher))


if __name__ == "__main__":
    main()
