"""A format or a source is one module. Here they lie in a folder that is added to their package."""

import subprocess
import sys

READER = """
from earmark.datasets.readers.listing import Listing, local_clip

def read(path, options):
    return Listing([local_clip(file.stem, file, (file.stem[:3],), None) for file in path.iterdir()])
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
START = """
import sys
from pathlib import Path
from earmark.datasets import readers
from earmark.sources import sites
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
from earmark.sources import access, addresses, client, gate
from earmark.workspace.settings import Fetch
searcher = client.Client(Fetch(), access.Access(), Path())
[hit] = searcher.search(addresses.source_named("owl"), "hoot")
pace = gate.Gate(None).interval_s(hit.item.source, hit.item.url)
print(hit.title, hit.unfit, pace, addresses.item_at("www.owl.invalid/7").source)
"""
    said = run(tmp_path, "sites/owl.py", SITE, script)
    assert "owl," in said
    assert said.endswith("hoot None 100.0 owl\n")
