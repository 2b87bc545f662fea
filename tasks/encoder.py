"""Download a pretrained encoder, unless it is on this machine."""

from earmark.audio import pretrained
from earmark.audio.specs import Spec, spec_for
from earmark.progress import say
from earmark.tasks.retrying import retrying
from earmark.workspace.jobs import Job

_download = retrying(pretrained.download)


def ready_spec(job: Job, model: str, encoder: str, dataset: str) -> Spec:
    """The features that a model takes. Only a stage asks the hub, so a rehearsal never does."""
    try:
        return spec_for(model, encoder, job.workspace.root)
    except pretrained.NotDownloaded:
        with job.stage("encoder", dataset):
            say(f"Downloading the encoder {encoder}")
            _download(encoder, None)
    return spec_for(model, encoder, job.workspace.root)
