"""A list in AudioSet's format: 527 classes of very unequal size, and about two labels to a clip."""

import random
import string
from itertools import accumulate

CLASSES = 527
ID_LETTERS = string.ascii_letters + string.digits + "-_"
LABEL_COUNTS = {1: 43, 2: 32, 3: 15, 4: 6, 5: 3, 6: 1}  # In percent of clips.


def write_classes(path):
    # One name in seven has a comma, as in AudioSet.
    names = [f"Sound {n}, or noise {n}" if n % 7 == 0 else f"Sound {n}" for n in range(CLASSES)]
    rows = [f'{n},/m/0{n:04x},"{name}"\n' for n, name in enumerate(names)]
    path.write_text("".join(["index,mid,display_name\n", *rows]))


def write_segments(path, rows, rng):
    mids = [f"/m/0{n:04x}" for n in range(CLASSES)]
    zipf = list(accumulate(1 / (1 + n) ** 1.1 for n in range(CLASSES)))
    with path.open("w") as file:
        file.write(f"# Segments csv\n# num_ytids={rows}, num_segs={rows}\n")
        file.write("# YTID, start_seconds, end_seconds, positive_labels\n")
        for count in rng.choices(list(LABEL_COUNTS), LABEL_COUNTS.values(), k=rows):
            video, start = "".join(rng.choices(ID_LETTERS, k=11)), 10 * rng.randrange(60)
            labels = ",".join(sorted(set(rng.choices(mids, cum_weights=zipf, k=count))))
            file.write(f'{video}, {start}.000, {start + 10}.000, "{labels}"\n')


def write(folder, rows):
    """Under the balanced list's name it is split 90/10, which is more work than the unbalanced."""
    rng = random.Random(0)
    write_classes(folder / "class_labels_indices.csv")
    write_segments(folder / "eval_segments.csv", rows // 100, rng)
    write_segments(folder / "balanced_train_segments.csv", rows, rng)
    (folder / "background").mkdir()
    links = (f"https://example.org/{n}.wav,street\n" for n in range(rows // 100))
    (folder / "background" / "list.csv").write_text("".join(["source,labels\n", *links]))
