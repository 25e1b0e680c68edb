"""The last release, built from the repository's history, for the tests of upgrading."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from cluster import ROOT, Installation

VERSION = "0.1.0"
COMMIT = "5d95c05"
SOURCE = ROOT / "build" / f"metricdb-{VERSION}"


def unpack() -> None:
    archive = None
    if shutil.which("git"):
        archive = subprocess.run(["git", "-C", ROOT, "archive", COMMIT], capture_output=True).stdout
    if not archive:
        pytest.skip(f"building {VERSION} needs git and a clone that has commit {COMMIT}")
    partial = SOURCE.with_name("unpacking")
    partial.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-xC", partial], input=archive, check=True)
    partial.rename(SOURCE)


def build(pg_config: str) -> Path:
    """Returns a folder in which the release is staged. Later calls reuse the build."""
    stage = SOURCE / "stage" / pg_config.replace("/", "_")
    # The calling make's flags and job server are not for this one.
    environment = os.environ | {"MAKEFLAGS": "", "PG_CONFIG": pg_config, "WERROR": ""}
    command = ["make", "-sC", SOURCE, f"-j{os.cpu_count()}", "install", f"DESTDIR={stage}"]
    # Test runs on several servers may share the build.
    with open(SOURCE.with_name("release.lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not SOURCE.exists():
            unpack()
        subprocess.run(command, env=environment, check=True)
    return stage


class SwappableInstallation(Installation):
    """Has today's scripts, which include the release's, and at first the release's library."""

    def __init__(self, pg_config: str, stage: str) -> None:
        self.released = build(pg_config)
        self.current = Path(stage)
        super().__init__(pg_config, stage)
        self.use_library_of(self.released)

    def use_library_of(self, stage: Path) -> None:
        """No server of this installation may be running."""
        (released,) = (f for f in self.released.rglob("metricdb.*") if f.suffix != ".control")
        library = released.relative_to(self.released)
        shutil.copyfile(stage / library, self.folder / "install" / library)
