# SHIM
from earmark.studies.estimate import CostEstimate as Forecast  # noqa
from earmark.studies.estimate import count_leaked_videos as shared_videos  # noqa
from earmark.studies.estimate import estimate_query_truth as forecast_query_truth  # noqa
from earmark.studies.estimate import estimate_study as forecast  # noqa
