# SHIM
from earmark.runs.evaluation_plan import EvaluationPlan as Exam  # noqa
from earmark.runs.evaluation_plan import EvaluationSet as Examiner  # noqa
from earmark.runs.evaluation_plan import evaluation_id  # noqa
from earmark.runs.evaluation_plan import shared_labels  # noqa
