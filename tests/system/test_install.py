"""Each way to install hardloop gives one that works with no checkout."""

import csv
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from harness import REPOSITORY
from harness.debian import output_of

TARGET = REPOSITORY / os.environ.get("CARGO_TARGET_DIR", "target")
CRATES = ("hardloop", "hardloop-can", "hardloop-core", "hardloop-models", "hardloop-numerics")
# Rust links through `cc`, which with these tools also builds the C sources.
LINKER = ("cc", "as", "ar", "ld")
# Asking for an example gives the libraries the features that `cargo test` has built them with.
# Then only our own crates are compiled, and unoptimised.
FAST_BUILD = (
    *("--debug", "--bin", "hardloop", "--example", "own-block"),
    *(f"--config=profile.dev.package.{crate}.opt-level=0" for crate in CRATES),
    *(f"--config=profile.dev.package.{crate}.debug=false" for crate in CRATES),
)


def copy_checkout(folder):
    """Copies the tracked files, as a clone would have them."""
    for name in output_of("git", "ls-files", "-z", cwd=REPOSITORY).split("\0")[:-1]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / name, folder / name, follow_symlinks=False)
    return folder


def cargo_install(folder, *source):
    """Installs with nothing on the path but Rust and a linker, and gives the programs' folder."""
    tools = folder / "tools"
    tools.mkdir()
    for tool in ("cargo", "rustc", *LINKER):
        (tools / tool).symlink_to(shutil.which(tool))
    environment = os.environ | {
        "PATH": str(tools),
        "CARGO_INCREMENTAL": "0",
        # The libraries are shared, but target/debug/hardloop must stay as it is.
        "CARGO_BUILD_BUILD_DIR": str(TARGET),
        "CARGO_TARGET_DIR": str(folder / "target"),
    }
    command = ["cargo", "install", "--locked", *source, "--root", folder, *FAST_BUILD]
    subprocess.run(command, cwd=folder, env=environment, check=True)
    return folder / "bin"


def rows_of(program, *arguments, cwd):
    output_of(program, *arguments, "--csv", "out.csv", cwd=cwd)
    with open(cwd / "out.csv") as file:
        return [{name: float(cell) for name, cell in row.items()} for row in csv.DictReader(file)]


def assert_runs_the_quarter_car(program, hardloop, folder):
    run = ("run", "quarter-car", "--clock", "free", "--for", "200ms")
    rows, expected = (rows_of(it, *run, cwd=folder) for it in (program, hardloop))
    assert len(rows) == 201
    assert rows[-1] == pytest.approx(expected[-1], rel=1e-6)


def test_cargo_installs_from_git(hardloop, tmp_path):
    origin = copy_checkout(tmp_path / "origin")
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for step in (("init", "-q"), ("add", "--force", "."), ("commit", "-qm", "All")):
        output_of(*git, *step, cwd=origin)
    # Cargo takes an earlier build of a crate from git to be fresh, unless its profile differs.
    fresh = (f"--config=profile.dev.package.{it}.codegen-units={os.getpid()}" for it in CRATES)
    programs = cargo_install(tmp_path, "--git", origin.as_uri(), *fresh)
    shutil.rmtree(origin)
    assert_runs_the_quarter_car(programs / "hardloop", hardloop, tmp_path)


@pytest.fixture(scope="module")
def from_crate(tmp_path_factory):
    """A folder with the packaged crates, the programs that they install, and the example's rig."""
    folder = tmp_path_factory.mktemp("crate")
    package = ("cargo", "package", "--quiet", "--locked", "--allow-dirty", "--no-verify")
    output_of(*package, "--target-dir", folder, cwd=REPOSITORY)
    unpacked = folder / "unpacked"
    for crate in folder.glob("package/*.crate"):
        with tarfile.open(crate) as archive:
            archive.extractall(unpacked)
    # The archives' dates are old, so cargo might take an earlier build for this one.
    for file in unpacked.rglob("*"):
        file.touch()
    (source,) = unpacked.glob("hardloop-[0-9]*")
    cargo_install(folder, "--path", source, "--config", source / "packaging/unpacked.toml")
    shutil.copy(source / "examples/own-block/rig.toml", folder)
    shutil.rmtree(unpacked)
    return folder


def test_the_packaged_crates_are_small_and_complete(from_crate, hardloop):
    crates = list(from_crate.glob("package/*.crate"))
    assert len(crates) == len(CRATES)
    assert sum(crate.stat().st_size for crate in crates) < 2 << 20
    for crate in crates:
        with tarfile.open(crate) as archive:
            names = {Path(name).parts[1] for name in archive.getnames()}
        assert {"LICENSE-MIT", "LICENSE-APACHE", "Cargo.lock"} <= names
        assert "README.md" in names or not crate.match("hardloop-[0-9]*")
    assert_runs_the_quarter_car(from_crate / "bin/hardloop", hardloop, from_crate)


def test_a_block_of_ones_own_runs_is_tested_and_replays(from_crate):
    program = from_crate / "bin/own-block"
    run = ("run", "rig.toml", "--clock", "free", "--set", "gap=0.5", "--record", "run.mcap")
    rows = rows_of(program, *run, cwd=from_crate)
    # The motor swings by 1, and the shaft loses half the gap at each end.
    assert max(row["shaft"] for row in rows) == pytest.approx(0.75)
    assert rows[500]["shaft"] == pytest.approx(0.25)
    assert rows[1000]["shaft"] == pytest.approx(-0.25)
    assert rows_of(program, "replay", "run.mcap", cwd=from_crate) == rows
    output_of(program, "test", "rig.toml", cwd=from_crate)
    wrong = [program, "test", "rig.toml", "--set", "backlash.shaft.gap=0.3"]
    assert subprocess.run(wrong, cwd=from_crate).returncode == 1


# With `set -e`, a command after `!` cannot fail a script.
INSTALL = """
fails() { if "$@"; then return 1; fi; }
fails command -v hardloop
# Container images leave manual pages out.
install_it() { dpkg --no-triggers --path-include='/*' --install hardloop_*.deb; }
install_it
"""

USE_AND_PURGE = r"""
test -z "$(dpkg --verify hardloop)"
test "$(id -gn hardloop)" = hardloop
cd /tmp
setpriv --reuid hardloop --regid hardloop --clear-groups \
    hardloop run quarter-car --clock free --for 200ms --csv out.csv
test "$(wc -l <out.csv)" = 202

units='hardloop@a hardloop-can@can0 hardloop-vcan@vcan0 hardloop-tune'
systemctl --root / enable $units
for page in $(sed -n 's|^Documentation=file://||p' /usr/lib/systemd/system/hardloop*); do
    test -s "$page"
done
test -x /usr/sbin/hardloop-tune
ls /etc/security/limits.d/hardloop.conf /usr/lib/udev/rules.d/70-hardloop.rules
ls /usr/share/hardloop/rt-config/{cmdline,kernel.config} /usr/share/hardloop/{rig,model}.schema.json
zgrep -q '^nalgebra ' /usr/share/doc/hardloop/third-party-licences.gz

MANWIDTH=200 man hardloop | grep 'Validate a rig without running it'
MANWIDTH=200 man hardloop-dbc-decode | grep 'hardloop dbc decode'
set +ux
source /usr/share/bash-completion/completions/hardloop
COMP_WORDS=(hardloop run --cl) COMP_CWORD=2
_hardloop hardloop --cl run
set -ux
test "${COMPREPLY[*]}" = --clock

mkdir -p /var/cache/hardloop/a /var/lib/hardloop/a
touch /var/cache/hardloop/a/unpacked
dpkg --no-triggers --remove hardloop
test ! -e /usr/bin/hardloop
test -e /etc/security/limits.d/hardloop.conf
dpkg --no-triggers --purge hardloop
# Of all that was ever written, only the accounts and dpkg's own records are left.
test -z "$(find /srv -iname '*hardloop*')"
left=$(find /srv ! -type d -printf '/%P\n')
fails grep -Ev '^/etc/(passwd|group|g?shadow|\.pwd\.lock)-?$|^/var/(lib|log)/dpkg' <<<"$left"
"""

UPGRADE_AND_PURGE_IN_USE = r"""
# This stands in for a running systemd, and notes whether the program is still there.
mkdir -p /run/systemd/system /mnt/bin
cat >bin/systemctl <<'END'
#!/bin/sh
echo "$* $(command -v hardloop-tune)" >>/mnt/calls
END
ln -s /bin/true bin/udevadm
chmod +x bin/systemctl
PATH=/mnt/bin:$PATH

hardloop show quarter-car --to /etc/hardloop
install -D -o hardloop /dev/null /var/lib/hardloop/a/report.json
echo '# mine' >>/etc/security/limits.d/hardloop.conf
install_it
grep mine /etc/security/limits.d/hardloop.conf
grep daemon-reload calls
fails grep -v daemon-reload calls

dpkg --no-triggers --purge hardloop
grep '^stop hardloop@\*.service /usr/sbin/hardloop-tune' calls
grep '^stop .*hardloop-tune.service /usr/sbin/hardloop-tune' calls
test -s /etc/hardloop/quarter-car.toml
test "$(stat -c %U /var/lib/hardloop/a/report.json)" = hardloop
"""


@pytest.fixture(scope="module")
def debian_package(hardloop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("debian") / "the package"
    return Path(output_of(REPOSITORY / "packaging/build-deb", hardloop, folder).rstrip("\n"))


def in_scratch_root(package, script, tmp_path):
    folder = shutil.copytree(package.parent, tmp_path / "files")
    unshare = ["unshare", "--mount", "--net", "--pid", "--fork"]
    command = [*unshare, REPOSITORY / "tests/system/harness/scratch-root", folder, REPOSITORY]
    sudo = ["sudo"] if os.geteuid() else []
    subprocess.run([*sudo, *command, INSTALL + script], check=True)


def test_the_debian_package_works_and_leaves_nothing_but_its_user(debian_package, tmp_path):
    in_scratch_root(debian_package, USE_AND_PURGE, tmp_path)


def test_an_upgrade_stops_no_rig_and_a_purge_keeps_the_users_files(debian_package, tmp_path):
    in_scratch_root(debian_package, UPGRADE_AND_PURGE_IN_USE, tmp_path)


@pytest.mark.parametrize(
    ("licence", "status"),
    [
        ("GPL-3.0-only OR MIT", 0),
        ("(MIT OR Apache-2.0) AND GPL-3.0-only", 1),
        ("MIT WITH some-exception", 1),
        ("MPL-2.0", 1),
        (None, 1),
    ],
)
def test_the_licence_check_judges_an_indirect_optional_dependency(licence, status, tmp_path):
    manifests = {
        "top": '[dependencies]\nmiddle = { path = "../middle", optional = true }',
        "middle": 'license = "MIT"\n[dependencies]\nlow = { path = "../low" }',
        "low": f'license = "{licence}"' if licence else "",
    }
    for name, rest in manifests.items():
        (tmp_path / name / "src").mkdir(parents=True)
        (tmp_path / name / "src/lib.rs").touch()
        head = f'[package]\nname = "{name}"\nedition = "2024"\n'
        (tmp_path / name / "Cargo.toml").write_text(head + rest)
    output_of("cargo", "generate-lockfile", "--offline", cwd=tmp_path / "top")
    check = [REPOSITORY / "packaging/licences.py", "check", "--manifest", "top/Cargo.toml"]
    result = subprocess.run(check, cwd=tmp_path, text=True, capture_output=True)
    assert (result.returncode, "low 0.0.0" in result.stderr) == (status, status == 1)
