"""Thresholds that the user sets by hand, in the settings or for one command."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from earmark.errors import InputError, did_you_mean
from earmark.runs.saved_model import ModelConfig
from earmark.workspace.label_keys import label_key

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ThresholdOverrides:
    """Each field outranks those below it, and they all outrank the run's own thresholds."""

    by_label: Mapping[str, float] = field(default_factory=dict)
    every_label: float | None = None
    false_alarms_per_hour: float | None = None
    from_settings: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def from_options(
        cls,
        thresholds: Sequence[str],
        false_alarms_per_hour: float | None,
        from_settings: Mapping[str, float],
    ) -> "ThresholdOverrides":
        """From each `--threshold`, which is SCORE or LABEL=SCORE."""
        by_label, every_label = {}, None
        for typed in thresholds:
            label, equals, number = typed.rpartition("=")
            try:
                score = float(number)
            except ValueError:
                score = math.nan
            if not 0 <= score <= 1:
                example = ' For one label, write "dog bark=0.7".' * math.isnan(score)
                raise InputError(f"--threshold is a score from 0 to 1, not {number}.{example}")
            if equals:
                by_label[label.strip()] = score
            else:
                every_label = score
        if every_label is not None and false_alarms_per_hour is not None:
            raise InputError("Give --threshold or --false-alarms-per-hour, not both.")
        return cls(by_label, every_label, false_alarms_per_hour, from_settings)

    def apply(self, config: ModelConfig) -> tuple[float, ...]:
        """The threshold of each of the run's labels, in their order."""
        chosen = dict(zip(map(label_key, config.labels), config.thresholds, strict=True))
        for label, score in self.from_settings.items():
            if label_key(label) in chosen:
                chosen[label_key(label)] = score
            else:  # The settings serve every run of the workspace.
                log.warning("detect.thresholds: %s", _unknown(label, config.labels))
        if self.every_label is not None:
            chosen = dict.fromkeys(chosen, self.every_label)
        elif self.false_alarms_per_hour is not None:
            at_rate = config.thresholds_for(self.false_alarms_per_hour)
            chosen = dict(zip(chosen, at_rate, strict=True))
        for label, score in self.by_label.items():
            if label_key(label) not in chosen:
                raise InputError(_unknown(label, config.labels))
            chosen[label_key(label)] = score
        return tuple(chosen.values())


def _unknown(label: str, labels: Sequence[str]) -> str:
    known = did_you_mean(label, labels) or f" It has: {', '.join(labels)}."
    return f'The run has no label "{label}".{known}'
