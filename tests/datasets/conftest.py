import pytest

from earmark.datasets import catalog


@pytest.fixture
def clips(workspace):
    return lambda name="ds": catalog.stored_clips(workspace, catalog.find(workspace, name))
