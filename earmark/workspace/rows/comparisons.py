# SHIM
from earmark.workspace.schemas.runs import ComparisonInfo as Comparison  # noqa
from earmark.workspace.schemas.runs import ComparisonRow as Standing  # noqa
from earmark.workspace.schemas.runs import Prediction as Mark  # noqa
from earmark.workspace.schemas.runs import PredictionAlarm as MarkAlarm  # noqa
from earmark.workspace.schemas.runs import TruthSource as Truth  # noqa
from earmark.workspace.schemas.runs import ComparisonOutcome as Verdict  # noqa
