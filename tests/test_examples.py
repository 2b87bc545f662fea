"""Every command, query and Python block of the manual, page by page. The tutorial has its own test.

The pages' crawls default to YouTube. Here the settings name a sandbox instead, a job that would
download from anywhere else is only rehearsed, and no socket can reach anything but the sandbox.
"""

import copy
import json
import os
import re
import shlex
import shutil
import socket
import sys
from contextlib import contextmanager, redirect_stdout, suppress
from functools import partial
from itertools import takewhile
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import example_folder
import pytest
from stock import Stock

from earmark import sql
from earmark.audio.live_source import LiveSource
from earmark.cli import demo, main
from earmark.datasets import catalog
from earmark.orchestration.jobs import StaleOutput
from earmark.orchestration.launch import Launcher, dry_run
from earmark.review import server
from earmark.sandbox.server import serve
from earmark.sandbox.world import World
from earmark.workspace import WorkspaceDir, database, definitions

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"```(\w*)\n(.*?)```", re.S)
COMMAND = re.compile(r"(?m)(?:^|^\$ |^while |^\w+=\S+ |/bin/)earmark (.*)")
LONG_FLOWS = {"pipeline", "study", "query-truth"}
UNUSED_RUNS = {"probe", "other"}
SHOWN_SANDBOX = "http://127.0.0.1:8765"
LEAVE_NOTHING = {"review", "schedule", "doctor", "status", "report"}  # So once is enough.
ALREADY_RUN = []
ANSWERS = {}


def examples_in(page):
    """Each as its language and its text, in order."""
    for language, block in BLOCK.findall(page.read_text()):
        if language in ("python", "sql"):
            yield language, block
        else:
            yield from (("sh", line) for line in COMMAND.findall(block))


PAGES = {
    page.stem: examples
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    # These two have tests of their own.
    if page.stem not in ("tutorial", "models") and (examples := list(examples_in(page)))
}


@pytest.mark.parametrize("page", PAGES)
def test_each_example_on_the_page_works(page, prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(prepared.folder, tmp_path / "home"))
    names = {}
    with confined(prepared.url, tmp_path):
        for language, text in PAGES[page]:
            print(f"\n>>> {text}")
            if language == "python":
                exec(text, names)
            elif language == "sql":
                assert len(database.user_query(WorkspaceDir.at("workspace"), text)), text
            else:
                type_in(text, prepared.url)


def test_no_command_in_a_block_is_passed_over():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for _, block in BLOCK.findall(page.read_text()):
            for line in re.sub(r"#.*", "", block).splitlines():
                assert COMMAND.search(line) or not re.search(r"\bearmark [a-z]", line), line


def test_nothing_but_the_sandbox_can_be_reached():
    def visit(sandbox, other):
        with only_to(sandbox):
            socket.create_connection(sandbox).close()
            with suppress(OSError):  # As yt-dlp would.
                socket.create_connection(other)

    with server.listen("127.0.0.1", 0) as sandbox, server.listen("127.0.0.1", 0) as other:
        with pytest.raises(AssertionError, match="not the sandbox"):
            visit(sandbox.getsockname(), other.getsockname())
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        with serve(World(example_folder.write_files())) as site:
            with confined(site.url, tmp_path_factory.mktemp("hub")):
                example_folder.fill(WorkspaceDir.at("workspace"), earmark, site)
            patch.undo()
            yield SimpleNamespace(folder=folder, url=site.url)


def earmark(*arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["earmark", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
    assert not ended.value.code or arguments == ("doctor",), arguments  # It judges this machine.


def type_in(line, url):
    """Run a command as it is shown, apart from what ties it to the reader's machine."""
    line = re.sub(r"(\$HOME|%h)/earmark/", "", line.replace(SHOWN_SANDBOX, url))
    lexer = shlex.shlex(line.replace("--port 8765", "--port 0"), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words = [*lexer, ";"]
    end = next(place for place, word in enumerate(words) if word in {";", ">", ">>", "|"})
    words, target = words[:end], words[end + 1] if words[end] == ">" else os.devnull
    if "--name" in words and words[words.index("--name") + 1] in example_folder.NAMES:
        words.append("--replace")  # The reader of this page has not made it yet.

    if words[0] == "listen":  # Whatever source is shown, it gets a file on standard input.
        with Path("kitchen.wav").open() as audio, pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "stdin", audio)
            LiveSource.parse(words[2])
            earmark(*words[:2], "-", *takewhile("<".__ne__, words[3:]))
        return

    if words[0] in LEAVE_NOTHING:
        if words in ALREADY_RUN:
            return
        ALREADY_RUN.append(words)

    settings = WorkspaceDir.at("workspace").settings_file
    ours = settings.read_text()
    if words[0] == "init":
        settings.unlink()
    with Path(target).open("w") as out, redirect_stdout(out), suppress(StaleOutput):
        earmark(*words)
    settings.write_text(ours)


@contextmanager
def confined(url, hub):
    """Long jobs end at their dry run, and servers end once they are ready."""
    from huggingface_hub import constants

    from earmark.orchestration.schedule import Scheduler

    launch, listen = Launcher.launch, server.listen

    def launch_or_dry_run(launcher, job):
        assert job.flow != "crawl" or job.config.crawl.source == url
        elsewhere = wanted_from_elsewhere(job, url)
        if not (elsewhere or is_long(job)):
            return launch(launcher, job)
        try:
            return dry_run(job)
        finally:
            if elsewhere:  # The page goes on as if they had arrived.
                Stock(job.workspace).download(elsewhere)

    with pytest.MonkeyPatch.context() as patch, only_to(("127.0.0.1", urlsplit(url).port)):
        patch.setenv("HF_HOME", str(hub))
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        patch.setattr(Launcher, "launch", launch_or_dry_run)
        for name in ("query", "rows"):
            patch.setattr(database, name, partial(query_once, getattr(database, name)))
        patch.setattr(Scheduler, "serve", ctrl_c)
        patch.setattr(server, "serve", ctrl_c)
        patch.setattr(server, "listen", lambda host, port: listen("127.0.0.1", 0))
        patch.setattr(demo, "threading", SimpleNamespace(Event=ctrl_c))
        yield


def query_once(query, workspace, select, /, **parameters):
    """Pages repeat one another's lookups. Table files never change, so neither do the answers."""
    with definitions.current(workspace, parameters) as current:
        statements = current.statements(sql.dependencies(select), portable=True)
        asked = (
            query,
            select,
            json.dumps(parameters, default=str),
            str(statements).replace(str(workspace.root), ""),
        )
    if asked not in ANSWERS:
        ANSWERS[asked] = query(workspace, select, **parameters)
    return copy.deepcopy(ANSWERS[asked]) if query.__name__ == "rows" else ANSWERS[asked]


def ctrl_c(*_):
    raise KeyboardInterrupt


def is_long(job):
    """A training is carried out only where its page goes on to use the run."""
    if job.flow == "train":
        return job.arguments["run"] in UNUSED_RUNS
    return job.flow in LONG_FLOWS or job.config.crawl.preset == "web-videos"


def wanted_from_elsewhere(job, url):
    if job.flow != "fetch":
        return []
    clips = catalog.stored_clips(
        job.workspace, catalog.find(job.workspace, job.arguments["dataset"])
    )
    return sorted(
        {clip.item_id for clip in clips if clip.url and not clip.url.startswith(f"{url}/")}
    )


@contextmanager
def only_to(sandbox):
    """Refuse to look up or connect to any other address, and fail even if the caller carries on."""
    refused = []

    def guarded(call, address_in):
        def checked(*arguments, **options):
            address = address_in(arguments)
            if isinstance(address, tuple) and address != sandbox:  # A path is torch's own worker.
                refused.append(address)
                raise ConnectionRefusedError
            return call(*arguments, **options)

        return checked

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", guarded(socket.getaddrinfo, lambda given: given[:2]))
        for name in ("connect", "connect_ex"):
            call = getattr(socket.socket, name)
            patch.setattr(socket.socket, name, guarded(call, lambda given: given[1]))
        yield
    assert not refused, f"{refused} is not the sandbox"
