"""A task for a cluster's workers, which ends only when it is told to."""

import time

from earmark.tasks.retrying import retrying


@retrying
def endless(job, farewell, advance):
    try:
        while True:
            advance(1)
            time.sleep(0.02)
    finally:
        farewell.touch()
