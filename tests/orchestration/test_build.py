"""How a cluster's workers are known to run the same code."""

import pytest

import earmark
from earmark.orchestration import build


@pytest.mark.parametrize(
    "file", ["errors.py", "workspace/schemas/runs.py", "nn/walnet.py", "sql/views/clips.sql"]
)
def test_a_change_to_any_module_or_query_changes_the_digest(tmp_path, monkeypatch, file):
    package = tmp_path / "earmark"
    package.mkdir()
    for linked in ("nn", "sql"):  # As in a checkout.
        (tmp_path / linked).mkdir()
        (package / linked).symlink_to(tmp_path / linked)
    monkeypatch.setattr(earmark, "__file__", str(package / "__init__.py"))
    (package / file).parent.mkdir(parents=True, exist_ok=True)
    (package / file).write_text("before")
    before = build._digest()
    (package / "prefect.yaml").write_text("Only a wheel has this here.")
    assert build._digest() == before
    (package / file).write_text("after")
    assert build._digest() != before
