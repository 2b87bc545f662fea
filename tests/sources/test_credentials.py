import json
from base64 import b64encode
from urllib.request import ProxyHandler, Request, build_opener

import pyarrow.parquet as pq
import pytest
from kit import files_in, tiny_design

from earmark.errors import InputError
from earmark.sandbox.server import serve
from earmark.sandbox.world import World
from earmark.sources.credentials import Credentials
from earmark.workspace.crawl_settings import FetchSettings

SECRETS = ("mole-in-the-wall", "hunter2", "crumbs-0123456789")
COOKIES = f"#HttpOnly_127.0.0.1\tFALSE\t/\tFALSE\t0\tsession\t{SECRETS[2]}\r\n".encode()
SIGNS = "#?[\\\N{FULLWIDTH NUMBER SIGN}"
direct = build_opener(ProxyHandler({}))


def prefects_records(api):
    def listed(kind):
        request = Request(f"{api}/{kind}/filter", b"{}", {"Content-Type": "application/json"})
        with direct.open(request) as reply:
            return json.load(reply)

    return str([listed(kind) for kind in ("flow_runs", "task_runs", "logs", "artifacts")])


@pytest.mark.slow
def test_cookies_and_proxy_are_used_and_written_nowhere(
    earmark, prefect, web, workspace, configure, rows, tmp_path
):
    def relay(request):
        with direct.open(request.path) as reply:
            web.pages[request.path] = refuse_and_quote  # So the control request fails too.
            request.answer(reply.read())

    def refuse_and_quote(request):
        request.send_error(429, "Slow down, {}:{} with {}".format(*SECRETS))

    (jar := tmp_path / "cookies.txt").write_bytes(COOKIES)
    proxy = web.url.replace("//", "//{}:{}@".format(*SECRETS))
    configure(cookies=str(jar), proxy=proxy, workers=1)
    with serve(World(tiny_design())) as site:
        first, second = site.world.results("siren")[:2]
        paths = ["/sandbox/search?q=siren+sound&start=0", f"/sandbox/media/{first.id}/original"]
        web.pages = {site.url + path: relay for path in [*paths, first.path]}
        web.pages[site.url + second.path] = refuse_and_quote
        ran = earmark("crawl", "siren", "--name=web", "--limit=2", "--source", site.url, status=75)

    assert rows("SELECT outcome FROM fetches ORDER BY attempted_at") == [("ok",), ("blocked",)]
    assert "Slow down, [hidden]:[hidden] with [hidden]" in ran.err
    login = b64encode("{}:{}".format(*SECRETS).encode()).decode()
    for _, headers in web.asked:
        assert headers["Proxy-Authorization"] == f"Basic {login}"
        assert headers["Cookie"] == f"session={SECRETS[2]}"
    assert jar.read_bytes() == COOKIES

    files = files_in(workspace.root)
    del files[workspace.settings_file]
    tables = [pq.read_table(path).to_pylist() for path in files if path.suffix == ".parquet"]
    written = str([ran, files, tables, prefects_records(prefect)])
    assert [secret for secret in (*SECRETS, login) if secret in written] == []


@pytest.mark.parametrize(
    ("cookies", "proxy", "message"),
    [
        ('[{"name": "session", "value": "hunter2"}]', None, "line 1: not a cookie"),
        ("", "user:hunter2@host:1080", "fetch.proxy should look like"),
        ("", "socks5://user:hunter2@host:port", "fetch.proxy should look like"),
        *(("", f"http://user:hunter2{sign}x@host:1080", "percent-encoded") for sign in SIGNS),
    ],
)
def test_a_malformed_secret_is_refused_unquoted(workspace, tmp_path, cookies, proxy, message):
    (jar := tmp_path / "cookies.txt").write_text(cookies)
    with pytest.raises(InputError, match=message) as raised:
        Credentials.load(workspace, FetchSettings(cookies=jar, proxy=proxy))
    assert "hunter2" not in str(raised.value)


def test_a_password_that_is_percent_encoded_is_hidden_in_both_spellings(workspace):
    credentials = Credentials.load(
        workspace, FetchSettings(proxy="socks5://user:hunter%232@[::1]:1080")
    )
    assert credentials.redact("not hunter%232, nor hunter#2") == "not [hidden], nor [hidden]"


@pytest.mark.parametrize("proxy", ["http://mole:hunter2@host:1080", "mole:hunter2#x@host:1080"])
def test_the_login_of_a_proxy_from_the_environment_is_hidden_too(monkeypatch, proxy):
    monkeypatch.setenv("https_proxy", proxy)
    assert Credentials().redact("host refused mole:hunter2") == "host refused [hidden]:[hidden]"
