"""A format, a source or a flow is one module. Here each lies in a folder added to its package."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

READER = """
from earmark.datasets.manifest import ClipManifest, local_clip

def read(path, options):
    files = path.iterdir()
    return ClipManifest([local_clip(file.stem, file, (file.stem[:3],), None) for file in files])
"""
SITE = """
from yt_dlp.extractor.common import SearchInfoExtractor
from earmark.sources.source import Source

class OwlSearchIE(SearchInfoExtractor):
    _SEARCH_KEY = "owlsearch"

    def _search_results(self, query):
        yield self.url_result("https://owl.invalid/7", "Owl", "7", query)

SOURCE = Source("owl", "owlsearch{depth}:{query}", "Owl", 36, ["owl.invalid"], None, [OwlSearchIE])
"""
FLOW = """
from dataclasses import dataclass
from earmark.errors import EarmarkError
from earmark.orchestration.flow import Request, flow
from earmark.orchestration.task import stage

@dataclass(frozen=True)
class GreetRequest(Request):
    name: str

    def outputs(self, config):
        return [("run", self.name)]

    def print_summary(self, job, result):
        print("Greeted", result)

@stage
def greet(job, name):
    with job.stage("greet", "none"):
        if not (job.workspace.root / "ready").exists():
            raise EarmarkError("Not ready.")
    return name

@flow(GreetRequest)
def greet_flow(job, request):
    return greet(job, request.name)
"""
START = """
import sys
from pathlib import Path
from earmark.datasets import readers
from earmark.sources import sites
from earmark import flows
flows.__path__.append("flows")
readers.__path__.append("readers")
sites.__path__.append("sites")
from earmark.cli import app
"""


def run(folder, module, content, script):
    (folder / module).parent.mkdir()
    (folder / module).write_text(content)
    command = [sys.executable, "-c", START + script]
    ran = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert ran.returncode == 0, ran
    return ran.stdout


def test_a_new_reader_is_in_the_help_unloaded_and_imports(tmp_path):
    (tmp_path / "sounds").mkdir()
    for name in ("dog1.wav", "dog2.wav", "cat1.wav"):
        (tmp_path / "sounds" / name).touch()
    script = """
app(["import", "--help"], standalone_mode=False)
print("loaded:", sorted({"numpy", "pyarrow", "duckdb", "yt_dlp"} & set(sys.modules)))
app("import prefixed sounds --name ds -w w".split(), standalone_mode=False)
"""
    said = run(tmp_path, "readers/prefixed.py", READER, script)
    assert "prefixed" in said
    assert "loaded: []" in said
    assert "ds@1: 3 clips, 2 labels" in said


def test_a_new_source_is_in_the_help_and_is_searched_paced_and_known_by_its_links(tmp_path):
    script = """
app(["crawl", "--help"], standalone_mode=False)
from earmark.sources import client, credentials, rate_limiter, urls
from earmark.workspace.crawl_settings import FetchSettings
searcher = client.YtDlpClient(FetchSettings(), credentials.Credentials(), Path())
[hit] = searcher.search(urls.source_named("owl"), "hoot")
pace = rate_limiter.RateLimiter(None).interval_s(hit.item.source, hit.item.url)
print(hit.title, hit.reject_reason, pace, urls.item_at("www.owl.invalid/7").source)
"""
    said = run(tmp_path, "sites/owl.py", SITE, script)
    assert "owl," in said
    assert said.endswith("hoot None 100.0 owl\n")


def test_a_new_flow_shows_in_status_and_is_finished_by_retry(tmp_path):
    script = """
from contextlib import suppress
from earmark.errors import EarmarkError
from earmark.flows.greet import GreetRequest
from earmark.orchestration.launch import launch
from earmark.workspace import WorkspaceDir
with suppress(EarmarkError):
    launch(GreetRequest("owl").job(WorkspaceDir.at("workspace")))
app(["status"], standalone_mode=False)
Path("workspace/ready").touch()
app(["retry", "--stage", "greet"], standalone_mode=False)
"""
    said = run(tmp_path, "flows/greet.py", FLOW, script)
    assert "greet owl: failed" in said
    assert said.endswith("greet owl: done\nGreeted owl\n")
