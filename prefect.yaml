# earmark's two deployments. `earmark schedule` deploys this file and runs a worker for it.
# By hand, as docs/scheduling.md describes:
#
#     prefect work-pool create earmark --type process
#     EARMARK_WORKSPACE=DIR prefect --no-prompt deploy --all

name: earmark

# This step fills the placeholders below from the workspace's earmark.toml.
build:
  - earmark.orchestration.deployments.placeholders:
      id: workspace

# The worker runs the installed package, so there is no code to pull.
pull: []

deployments:
  - entrypoint: earmark.flows.nightly.nightly_crawl
    schedules:
      - &schedule
        slug: nightly
        cron: "{{ workspace.cron }}"
        timezone: "{{ workspace.timezone }}"
        active: "{{ workspace.runs_crawl }}"
    <<: &shared
      # With a name and a queue of its own, a workspace can share a server with others.
      name: "{{ workspace.key }}"
      parameters:
        workspace: "{{ workspace.path }}"
      paused: false
      # A limit is a lease, which lapses while a laptop sleeps. The workspace's lock does its work.
      concurrency_limit: null
      work_pool:
        name: earmark
        work_queue_name: "{{ workspace.key }}"
        job_variables:
          # Without a command, Prefect detaches each run, which would then outlive a killed worker.
          command: "{{ workspace.python }} -m prefect.engine"
          env:
            DO_NOT_TRACK: "1"
            # By default torch's idle threads spin, which slows training beside other work.
            OMP_WAIT_POLICY: PASSIVE

  - entrypoint: earmark.flows.nightly.nightly_pipeline
    schedules:
      - <<: *schedule
        active: "{{ workspace.runs_pipeline }}"
    <<: *shared
