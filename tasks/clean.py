"""`audit` estimates the label noise of a training set, and `clean` makes one without it."""

from earmark.audio.specs import FeatureSpec
from earmark.curation import audit_plan, dedup
from earmark.curation import clean as cleaning
from earmark.curation.audit_plan import AuditPlan
from earmark.curation.clean import CleaningPlan
from earmark.datasets import catalog
from earmark.datasets.overlap import fingerprint_spans
from earmark.orchestration.jobs import Job, StaleInputError
from earmark.orchestration.task import stage
from earmark.tasks.audio_plan import require_features, require_fingerprints
from earmark.tasks.results import Output
from earmark.workspace.versions import Version

_BYTES_PER_CLIP = 200


@stage
def audit(
    job: Job, dataset: Version, curated: Version | None, spec: FeatureSpec, *prepared: Output
) -> Output:
    audit_plan.validate(job.workspace, dataset, curated)
    plan = _plan(job, dataset, curated, spec)
    if not plan.is_done(job.workspace):
        require_features(job, [*plan.clips, *plan.curated], spec)
        with job.stage("audit", dataset.name):
            from earmark.curation.audit import run_audit  # It imports torch, which is slow.

            job.disk_budget().reserve(len(plan.clips) * _BYTES_PER_CLIP, f"Auditing {dataset.name}")
            run_audit(job.workspace, plan)
    return Output(plan.part_id)


@stage
def clean(
    job: Job,
    dataset: Version,
    curated: Version | None,
    spec: FeatureSpec,
    audited: Output,
    name: str,
) -> Version:
    workspace = job.workspace
    cleaned = cleaning.dataset_spec(dataset, name, job.config.train.encoder, curated)
    cleaned.check_name_available(workspace, job.replace)
    plan = CleaningPlan.of(workspace, cleaned, _plan(job, dataset, curated, spec))
    if plan.spec.is_done(workspace):
        return plan.spec.version(workspace)
    if not plan.audit.is_done(workspace):
        raise StaleInputError(f"The audit of {dataset} has changed meanwhile.")
    with job.stage("clean", name):
        return cleaning.clean(workspace, plan)


def _plan(job: Job, dataset: Version, curated: Version | None, spec: FeatureSpec) -> AuditPlan:
    workspace = job.workspace
    duplicates = dedup.duplicates_in(workspace, dataset)
    plan = audit_plan.plan_audit(workspace, dataset, curated, spec, duplicates)
    spans = fingerprint_spans(workspace, dataset, catalog.load_clips(workspace, dataset))
    require_fingerprints(job, spans.values())
    return plan
