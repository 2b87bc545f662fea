"""Measure what bfloat16 does to accuracy, on a dataset whose features are cached.

    python benchmarks/precision.py WORKSPACE DATASET score RUN
    python benchmarks/precision.py WORKSPACE DATASET train bfloat16|float32

`score` scores the test clips with a Piczak run: in float32, in bfloat16, and each clip alone.
`train` trains WAL-Net with the default recipe, and tests it. Nothing is written to the workspace.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from synthetic_audio import InMemory

import earmark
from earmark.metrics.ranking import mean_average_precision
from earmark.nn import devices, inference, models, training
from earmark.nn.clips import LabelledClips
from earmark.nn.registry import MODELS
from earmark.nn.trainers import TrainConfig
from earmark.runs import saved_model


def labelled(workspace, dataset, split, **options):
    features = workspace.features(dataset, split=split, **options)
    logmels, targets, _ = zip(*(features[n] for n in range(len(features))), strict=True)
    return LabelledClips(InMemory([each.half().numpy() for each in logmels]), np.stack(targets) > 0)


def use(precision):
    devices.has_bfloat16 = lambda device: precision == "bfloat16"


def figures(model, test):
    scores = inference.clip_logits(model, test.clips, "cpu").sigmoid().numpy()
    accuracy = test.targets[np.arange(len(scores)), scores.argmax(axis=1)].mean()
    return f"mAP {mean_average_precision(test.targets, scores):.4f}, accuracy {accuracy:.1%}"


def score(workspace, dataset, name):
    run = workspace.run(name)
    model = saved_model.load_model(run.folder)
    test = labelled(workspace, dataset, "test", model="piczak", labels=run.labels)

    def segments(logmels):
        return np.concatenate(list(inference.score_segments(model, InMemory(logmels), "cpu")))

    use("float32")
    print("float32:", figures(model, test))
    exact = segments(test.clips.logmels)
    use("bfloat16")
    model = model.for_inference()
    print("bfloat16:", figures(model, test))
    together = segments(test.clips.logmels)
    alone = np.concatenate([segments([logmel]) for logmel in test.clips.logmels])
    for title, other in (("float32", exact), ("each clip alone", alone)):
        changed = (together.argmax(axis=1) != other.argmax(axis=1)).sum()
        print(
            f"against {title}: scores differ by at most {np.abs(together - other).max():.2g}, "
            f"and {changed} of {len(other)} segments change their label"
        )


def train(workspace, dataset, precision):
    use(precision)
    *sets, test = (labelled(workspace, dataset, split) for split in ("train", "val", "test"))
    model, started = models.build("walnet", test.targets.shape[1]), time.process_time()
    config = TrainConfig(**MODELS["walnet"].recipes["default"], seed=0, device="cpu")
    with tempfile.TemporaryDirectory() as folder:
        options = {"quality": mean_average_precision, "advance": int}
        fit = training.fit(model, *sets, config, checkpoint=Path(folder, "checkpoint"), **options)
    print(
        f"{precision}: {figures(model, test)}, validation mAP "
        f"{fit.epochs[fit.best_epoch - 1].val_map:.4f}, {time.process_time() - started:.0f} CPU s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("workspace")
    parser.add_argument("dataset")
    parts = parser.add_subparsers(required=True)
    for part, choices in ((score, None), (train, ["bfloat16", "float32"])):
        options = parts.add_parser(part.__name__)
        options.add_argument("what", choices=choices)
        options.set_defaults(part=part)
    arguments = parser.parse_args()
    arguments.part(earmark.open(arguments.workspace), arguments.dataset, arguments.what)


if __name__ == "__main__":
    main()
