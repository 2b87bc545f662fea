"""A task for a cluster's workers that runs until it is cancelled, then touches a file."""

import time

from earmark.orchestration.task import shard_task


@shard_task
def endless(job, exit_marker, advance):
    try:
        while True:
            advance(1)
            time.sleep(0.02)
    finally:
        exit_marker.touch()
