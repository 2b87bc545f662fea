# SHIM
from earmark.runs.comparison_plan import ComparisonInputs as Request  # noqa
from earmark.runs.comparison_plan import ComparisonPlan as Contest  # noqa
from earmark.runs.comparison_plan import plan_comparison as contest  # noqa
from earmark.runs.comparison_plan import resolve_inputs as request  # noqa
from earmark.runs.comparison_plan import versions_to_compare as nightly  # noqa
