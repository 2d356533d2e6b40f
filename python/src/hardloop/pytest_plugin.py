"""The `start_rig` fixture."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import pytest

from hardloop.process import start
from hardloop.rig import Rig


@pytest.fixture
def start_rig() -> Iterator[Callable[..., Rig]]:
    """`hardloop.start`, for rigs that end with the test and are judged then.

    One that fails, or whose checks do not hold, is the test's error.
    """
    with ExitStack() as rigs:

        def start_one(*arguments: Any, checks: bool = True, **keywords: Any) -> Rig:
            return rigs.enter_context(start(*arguments, checks=checks, **keywords))

        yield start_one
