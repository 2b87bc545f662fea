"""What `earmark schedule` checks and deploys. test_schedule_session.py runs the whole command."""

import socket
from datetime import UTC, datetime, timedelta

import pytest
from kit import files_in
from prefect.client.orchestration import get_client
from prefect.states import Pending, Running, Scheduled

from earmark.orchestration import deployments, server
from earmark.orchestration.flow_runs import FlowRunMonitor
from earmark.workspace import WorkspaceDir, locks
from earmark.workspace.settings_file import write_settings

pytestmark = pytest.mark.slow

CRAWL = {"labels": ["siren"], "source": "http://127.0.0.1:1", "nightly": 2}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"schedule": {"cron": "every night"}}, 'schedule.cron "every night"'),
        ({"schedule": {"cron": "0 25 * * *"}}, 'schedule.cron "0 25 * * *"'),
        ({"schedule": {"cron": "0 2 30 2 *"}}, 'schedule.cron "0 2 30 2 *"'),
        ({"schedule": {"timezone": "Paris"}}, "Europe/Paris"),
        ({"notify": {"urls": ["nothing://x"]}}, "URL 1 of notify.urls"),
        ({"crawl": CRAWL | {"labels": []}}, "nothing to crawl"),
        ({"crawl": CRAWL | {"source": "nowhere"}}, "nowhere"),
    ],
)
def test_a_mistake_is_named_before_anything_starts(earmark, workspace, settings, message):
    write_settings(workspace, {"crawl": CRAWL} | settings)
    before = files_in(workspace.root)
    assert message in earmark("schedule", status=2).err
    assert files_in(workspace.root) == before


def test_a_port_in_use_points_to_the_setting(earmark, workspace):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        write_settings(workspace, {"crawl": CRAWL, "schedule": {"port": port}})
        message = earmark("schedule", status=2).err
    assert f"Port {port} is in use" in message
    assert "schedule.port" in message


def test_a_second_schedule_on_a_workspace_is_refused(earmark, workspace):
    write_settings(workspace, {"crawl": CRAWL})
    with locks.exclusive(workspace.locks / "schedule"):
        assert "already running" in earmark("schedule", status=1).err


@pytest.fixture(scope="module")
def two_workspaces(prefect_api, tmp_path_factory):
    """Two workspaces with one folder name, deployed to one server."""
    schedules = [
        {"flow": "crawl", "cron": "0 0 29 2 *", "timezone": "Asia/Tokyo"},
        {"flow": "pipeline", "cron": "30 4 29 2 *"},
    ]
    workspaces = [WorkspaceDir.at(tmp_path_factory.mktemp("user") / "work") for _ in schedules]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_API_URL", prefect_api)
        for workspace, schedule in zip(workspaces, schedules, strict=True):
            write_settings(workspace, {"crawl": CRAWL, "schedule": schedule})
            workspace.prefect_home.mkdir()
            with server.connected(workspace), get_client(sync_client=True) as client:
                # As earlier releases deployed it.
                flow = client.create_flow_from_name("nightly-crawl")
                name = deployments.deployment_name(workspace)
                client.create_deployment(flow, name, concurrency_limit=1)
                deployments.deploy(workspace)
    return workspaces


@pytest.fixture
def client(prefect, workspace):
    with server.connected(workspace), get_client(sync_client=True) as client:
        yield client


def deployed(client, workspace, flow):
    return client.read_deployment_by_name(
        f"nightly-{flow}/{deployments.deployment_name(workspace)}"
    )


def test_each_workspace_keeps_its_own_deployments_with_one_active(two_workspaces, client):
    found = [deployed(client, w, flow) for w in two_workspaces for flow in ("crawl", "pipeline")]

    schedules = [schedule for each in found for schedule in each.schedules]
    assert [(s.schedule.cron, s.schedule.timezone, s.active) for s in schedules] == [
        ("0 0 29 2 *", "Asia/Tokyo", True),
        ("0 0 29 2 *", "Asia/Tokyo", False),
        ("30 4 29 2 *", "UTC", False),
        ("30 4 29 2 *", "UTC", True),
    ]
    first, second = (str(workspace.root) for workspace in two_workspaces)
    assert [each.parameters["workspace"] for each in found] == [first, first, second, second]
    assert found[0].work_queue_name != found[2].work_queue_name
    assert all(each.job_variables["env"]["OMP_WAIT_POLICY"] == "PASSIVE" for each in found)


def test_a_dead_run_is_marked_and_other_workspaces_runs_live_on(two_workspaces, client):
    def start(workspace):
        run = client.create_flow_run_from_deployment(deployed(client, workspace, "crawl").id)
        if client.set_flow_run_state(run.id, Pending()).state.is_pending():
            client.set_flow_run_state(run.id, Running())
        return run.id

    ours, theirs = two_workspaces
    runs = [start(ours), start(theirs)]
    FlowRunMonitor(deployments.deployment_name(ours)).mark_dead()
    runs.append(start(ours))

    states = [client.read_flow_run(run).state_name for run in runs]
    assert states == ["Crashed", "Running", "Running"]


def test_a_night_holds_no_lease_that_a_sleep_could_outlast(two_workspaces, client):
    run = client.create_flow_run_from_deployment(deployed(client, two_workspaces[0], "crawl").id)
    state = client.set_flow_run_state(run.id, Pending()).state
    assert state.is_pending()
    assert state.state_details.deployment_concurrency_lease_id is None


def test_missed_nights_are_skipped_but_not_a_users_request(two_workspaces, client):
    def due(workspace, days, tags=("auto-scheduled",)):
        state = Scheduled(scheduled_time=datetime.now(UTC) + timedelta(days))
        deployment = deployed(client, workspace, "pipeline")
        return client.create_flow_run_from_deployment(deployment.id, state=state, tags=tags).id

    ours, theirs = two_workspaces
    runs = [due(ours, -2), due(ours, -1), due(ours, 1), due(ours, -1, tags=()), due(theirs, -1)]

    assert FlowRunMonitor(deployments.deployment_name(ours)).skip_missed() == 2
    cancelled = [client.read_flow_run(run).state.is_cancelled() for run in runs]
    assert cancelled == [True, True, False, False, False]
