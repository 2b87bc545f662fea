import subprocess
from http.client import HTTPConnection
from urllib.parse import urlsplit

import capped
import pytest


@pytest.mark.slow
def test_a_huge_post_is_refused_before_it_is_read_and_the_site_goes_on(crawl, workspace):
    crawl(items=1, seconds=1.0)
    command = capped.command(capped.EARMARK, "review", "-w", workspace.root, "--port", 0)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as site:
        try:
            address = urlsplit(site.stdout.readline().strip())
            assert address.hostname in ("127.0.0.1", "localhost")

            def ask(*request):
                connection = HTTPConnection(address.netloc, timeout=120)
                connection.request(*request)
                with connection.getresponse() as response:
                    return response.status, response.read()

            headers = {"Content-Type": "application/json", "Content-Length": 10**12}
            status, said = ask("POST", "/answer", b"[", headers)  # The rest is never sent.
            assert (status, b"2048 bytes at most" in said) == (413, True)
            assert ask("GET", "/")[0] == 200
        finally:
            site.kill()
