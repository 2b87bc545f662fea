"""What stages pass to one another, besides the versions of datasets and runs.

The data itself stays in the workspace. Prefect draws an edge wherever a stage takes a result.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from earmark.audio.features import MissingBlocks
from earmark.audio.specs import FeatureSpec
from earmark.datasets.overlap import FingerprintSpan

BlocksToCompute = dict[tuple[str, FeatureSpec], list[MissingBlocks]]
"""By dataset name and kind of feature."""


@dataclass(frozen=True)
class Output:
    """Names what a stage has stored, such as "log-mels" or an evaluation's id."""

    name: str


class ResampledAudio:
    """Resampled audio, with the features and fingerprints that are still to be made from it.

    This is no dataclass, so that Prefect does not search its clips for task results.
    """

    def __init__(
        self, blocks: BlocksToCompute, spans: Mapping[str, Sequence[FingerprintSpan]]
    ) -> None:
        self.blocks, self.spans = blocks, spans
