"""What the system tests share: the repository's paths, and a PREEMPT_RT guest."""

import os
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[3]


def path_from_env(variable: str) -> Path:
    """A path that `tests/system/run` puts in the environment."""
    if variable not in os.environ:
        raise RuntimeError(f"{variable} is not set: start the tests with tests/system/run")
    return Path(os.environ[variable]).resolve()
