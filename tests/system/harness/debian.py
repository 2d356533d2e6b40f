"""The host's tools, and Debian packages that a guest needs but the host must not install."""

import subprocess
import tempfile
from pathlib import Path


def output_of(*command: str | Path, cwd: Path | None = None) -> str:
    """Runs a host tool, whose errors go to the test's standard error."""
    return subprocess.run(command, cwd=cwd, check=True, text=True, stdout=subprocess.PIPE).stdout


def _apt_for(architecture: str, scratch: Path) -> list[str]:
    """Options for apt that give it another architecture's lists, and leave the host's alone."""
    (scratch / "lists/partial").mkdir(parents=True)
    settings = (
        f"APT::Architecture={architecture}",
        f"APT::Architectures::={architecture}",
        f"Dir::State::Lists={scratch}/lists",
        "Dir::State::Status=/dev/null",
        f"Dir::Cache={scratch}",
    )
    options = [f"--option={setting}" for setting in settings]
    # One unreachable third-party source must not hide the packages that Debian has.
    subprocess.run(["apt-get", "-qq", *options, "update"])
    return options


def unpacked(package: str, cache: Path, architecture: str | None = None) -> Path:
    """A folder of the package's files, downloaded unless it is cached."""
    root = cache / (f"{package}-{architecture}" if architecture else package)
    if not root.exists():
        # Renamed when complete, so that an interrupted download leaves no broken cache.
        with tempfile.TemporaryDirectory(dir=cache) as name:
            scratch = Path(name)
            options = _apt_for(architecture, scratch) if architecture else []
            apt = ["apt-get", "-o", "Acquire::Retries=5", *options]
            output_of(*apt, "download", package, cwd=scratch)
            output_of("dpkg-deb", "--extract", *scratch.glob("*.deb"), scratch / "root")
            (scratch / "root").rename(root)
    return root
