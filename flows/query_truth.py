"""The web-video study (Badlani et al. 2018): train on each curated dataset, and measure the
precision of its detections over a crawl, against the search query and against annotators.
"""

from dataclasses import dataclass
from typing import Any

from earmark.datasets import catalog
from earmark.flows.features import choose_encoder, prepare_audio
from earmark.orchestration.flow import Name, Request, datasets, flow
from earmark.orchestration.jobs import Job
from earmark.report import query_truth_study, summaries
from earmark.runs import kept_encoder
from earmark.runs.detection import DetectionInputs
from earmark.studies.query_truth import QueryTruthStudy
from earmark.tasks.audio_plan import AudioPlan
from earmark.tasks.check import check
from earmark.tasks.derive import select
from earmark.tasks.detect import detect
from earmark.tasks.evaluate import evaluate
from earmark.tasks.fetch import fetch
from earmark.tasks.report import report, report_study
from earmark.tasks.study import simulate_raters
from earmark.tasks.train import train, train_on_cluster
from earmark.workspace.schemas.datasets import SPLITS
from earmark.workspace.settings import JobConfig


@dataclass(frozen=True)
class QueryTruthRequest(Request):
    design: dict[str, Any]  # As `QueryTruthStudy.of` reads it.
    may_fetch: bool

    settings = ("train",)

    def inputs(self, config: JobConfig) -> list[Name]:
        return datasets(self.design["crawl"], *self.design["datasets"])

    def outputs(self, config: JobConfig) -> list[Name]:
        return [("study", self.design["name"])]

    def print_summary(self, job: Job, result: None) -> None:
        study = QueryTruthStudy.of(job.workspace, job.config.train, self.design)
        runs = [inputs.name for inputs in study.runs]
        summaries.print_query_truth_study(job.workspace, study.name, runs)


@flow(QueryTruthRequest)
def query_truth_flow(job: Job, request: QueryTruthRequest) -> None:
    """Train on each curated dataset, and score the crawl's videos for its labels."""
    workspace = job.workspace
    study = QueryTruthStudy.of(workspace, job.config.train, request.design)
    sources = [*(inputs.dataset for inputs in study.runs), study.crawl]
    checked = check(job, *sources)
    if request.may_fetch:
        sources = [fetch(job, dataset, checked) for dataset in sources]

    kept = kept_encoder.of_names(workspace, "run", *(inputs.name for inputs in study.runs))
    job, encoders = choose_encoder(job, job.config.train.model, sources[0], kept)
    study = QueryTruthStudy.of(workspace, job.config.train, request.design)
    plan, videos = AudioPlan(job), {}
    for inputs in study.runs:
        labels = catalog.labels_of(workspace, inputs.dataset)
        videos[inputs.name] = select(job, sources[-1], labels, f"{inputs.name}-videos")
        if run := plan.add_training_and_tests(inputs, [inputs.dataset]):
            plan.add_detection(DetectionInputs(run, videos[inputs.name]))
        else:
            plan.add_for_future_run(inputs, videos[inputs.name], SPLITS)
    prepared = prepare_audio(job, [checked, *sources], plan, *encoders)

    if job.runtime_settings.machine.dask:
        prepared = [train_on_cluster(job, study.runs, *prepared)]
    results = []
    for inputs in study.runs:
        run = train(job, inputs, *prepared)
        results.append(evaluate(job, run, inputs.dataset))
        results.append(detect(job, DetectionInputs(run, videos[inputs.name])))
    if study.rater_error is not None:
        results = [simulate_raters(job, study, study.rater_error, *results)]
    crawl, gather = study.crawl.name, query_truth_study.gather_outputs
    report(job, crawl, report_study(job, study.name, crawl, gather, *results))
