"""The lab as a pytest plugin."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import pytest

from farm.lab import Lab, LabUnavailable, tools
from farm.lab.services import Postgres, Redis


@contextmanager
def skip_where_unavailable() -> Iterator[None]:
    try:
        yield
    except LabUnavailable as reason:
        if os.environ.get("CI"):
            pytest.fail(f"CI must be able to host the lab: {reason}", pytrace=False)
        pytest.skip(f"THE LAB CANNOT RUN HERE: {reason}")


@pytest.fixture(scope="session")
def lab_tools() -> None:
    """Fetched once, so that a machine without them says so once and quickly."""
    with skip_where_unavailable():
        tools.require_namespaces()
        for program in tools.DEVICE_PROGRAMS:
            tools.find(program)


@pytest.fixture
def lab(lab_tools: None) -> Iterator[Lab]:
    with Lab() as started:
        yield started


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    with ExitStack() as stack:
        with skip_where_unavailable():
            server = stack.enter_context(Postgres())
        yield server


@pytest.fixture(scope="session")
def redis_server() -> Iterator[Redis]:
    with ExitStack() as stack:
        with skip_where_unavailable():
            server = stack.enter_context(Redis())
        yield server
