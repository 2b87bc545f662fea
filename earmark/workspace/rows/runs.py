# SHIM
from earmark.workspace.schemas.runs import RunInfo as Training  # noqa
from earmark.workspace.schemas.runs import RunSpan as RunPassage  # noqa
from earmark.workspace.schemas.runs import EpochRow as Epoch  # noqa
from earmark.workspace.schemas.runs import EvaluationInfo as Evaluation  # noqa
from earmark.workspace.schemas.runs import ClipScore as Score  # noqa
from earmark.workspace.schemas.runs import MetricRow as Metric  # noqa
from earmark.workspace.schemas.runs import BackgroundClip as Background  # noqa
from earmark.workspace.schemas.runs import FalseAlarm as Alarm  # noqa
from earmark.workspace.schemas.runs import RunClip  # noqa
