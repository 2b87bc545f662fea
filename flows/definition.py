"""What makes a function one of earmark's flows."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

from prefect import Flow, flow

P = ParamSpec("P")
T = TypeVar("T")


def job_flow(function: Callable[P, T]) -> Flow[P, T]:
    """Its first argument is the job. The others are recorded with the job, so they are JSON."""
    name = function.__name__.removesuffix("_flow").replace("_", "-")
    return flow(name=name, validate_parameters=False, persist_result=False)(function)
