"""Which SELECTs can have no rows, given the stored tables that have no file yet.

Most workspaces have no votes, detections or studies, yet planning a query through the views on
them takes longer than running it. So such a view is defined by its columns alone, and such a report
is not run. To leave a name out of this table costs only time.
"""

from collections.abc import Container
from functools import cache

from earmark.sql import folder

NO_ROWS_WITHOUT = {
    "clips": "clip_versions clips labels sampled_clips crawl_precision dataset_states",
    "fetches": "downloads causes failures growth link_rot attempted_downloads",
    "hits": "hits worst_queries",
    "events": "label_density",
    "file_checks": "files",
    "votes": "votes verdicts heard_spans clip_verdicts blind_verdicts judged_clips agreement",
    "audits": "audit worst_labels worst_queries",
    "decisions": "decisions cleaning",
    "runs": "runs epochs run_clips training_curves expected run_states",
    "evaluations": """
        evaluations metrics scores false_alarms
        leaderboard run_history accuracy confusion label_ap best_and_worst precision_curves
    """,
    "comparisons": "comparisons trend",
    "scans": """
        scans detections detected_events seen_clips unseen_scans top_segments segment_labels
        judgements query_truth segment_precision labels_left_out localisation detection_examples
    """,
    "studies": """
        study_results study_effects study_labels
        study_summary study_drops study_best_and_worst study_histogram
    """,
    "monitored_labels": """
        monitored_spans monitored_events events_by_hour event_rates events_by_night
    """,
}
"""By stored table: the views, reports and queries that have no rows while it has none."""


def selects(stored_tables: Container[str]) -> frozenset[str]:
    """The text of each SELECT that has no rows if only these stored tables have any."""
    absent = (table for table in NO_ROWS_WITHOUT if table not in stored_tables)
    return frozenset().union(*map(selects_without, absent))


@cache
def selects_without(table: str) -> frozenset[str]:
    texts = folder("queries") | folder("reports") | folder("views")
    return frozenset(texts[name] for name in NO_ROWS_WITHOUT[table].split())
