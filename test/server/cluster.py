"""Throwaway PostgreSQL clusters that tests may crash, copy and damage."""

import contextlib
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg

ROOT = Path(__file__).resolve().parents[2]
PAGE = 8192

# The server refuses to run as root.
OWNER = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
AS_OWNER = {"user": OWNER.pw_uid, "group": OWNER.pw_gid, "extra_groups": []} if OWNER else {}


def make_folder():
    """A private folder of the server's owner, with a path short enough for a socket."""
    folder = Path(tempfile.mkdtemp(prefix="metricdb-", dir="/tmp"))
    if OWNER:
        os.chown(folder, OWNER.pw_uid, OWNER.pw_gid)
    return folder


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)
    return result


class Installation:
    """A private copy of a PostgreSQL installation, with a staged build of metricdb in it."""

    def __init__(self, pg_config, stage):
        self.folder = make_folder()
        environment = os.environ | {"PG_CONFIG": pg_config, "METRICDB_STAGE": stage}
        command = [ROOT / "scripts/server", "install", self.folder]
        self.bin = Path(subprocess.check_output(command, env=environment, text=True).strip())

    def remove(self):
        shutil.rmtree(self.folder)


class Cluster:
    """A data folder and its server, which listens only on a socket beside it."""

    def __init__(self, installation):
        self.installation = installation
        self.folder = make_folder()
        self.data = self.folder / "data"
        self.log = self.folder / "log"
        self.postmaster = None

    def run(self, program, *arguments):
        """Runs one of the installation's programs against this cluster, and returns its output."""
        done = subprocess.run(
            [self.installation.bin / program, *arguments],
            env=os.environ | {"PGHOST": str(self.folder), "PGPORT": "5432", "PGUSER": "postgres"},
            cwd=self.folder,
            capture_output=True,
            text=True,
            **AS_OWNER,
        )
        assert done.returncode == 0, f"{program} failed:\n{done.stdout}{done.stderr}"
        return done.stdout

    def initialise(self, *options):
        self.run(
            "initdb", self.data, "-Upostgres", "-Atrust", "-EUTF8", "-N", "--no-locale", *options
        )
        self._configure_own_paths()
        # A killed process loses nothing that it has written, so crash tests need no fsync.
        self.configure(fsync="off", jit="off", autovacuum="off", max_wal_size="256MB")

    def copy_as_standby_of(self, primary):
        options = "--write-recovery-conf", "--checkpoint=fast", "--no-sync"
        self.run("pg_basebackup", "-h", primary.folder, "-D", self.data, *options)
        self._configure_own_paths()

    def _configure_own_paths(self):
        self.configure(
            include=self.installation.folder / "installation.conf",
            listen_addresses="",
            port=5432,
            unix_socket_directories=self.folder,
        )

    def configure(self, **settings):
        """Takes effect at the next start."""
        with open(self.data / "postgresql.conf", "a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())

    def start(self):
        with open(self.log, "a") as log:
            self.postmaster = subprocess.Popen(
                [self.installation.bin / "postgres", "-D", self.data],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **AS_OWNER,
            )
        self.wait_until_ready()

    def wait_until_ready(self):
        def ready():
            assert self.postmaster.poll() is None, self.log.read_text()[-4000:]
            with contextlib.suppress(psycopg.OperationalError), self.connect():
                return True
            return False

        wait_until(ready, "the server accepts connections")

    def stop(self, *, cleanly=True):
        """Unless `cleanly`, every process exits on the spot and the next start replays the WAL."""
        if self.postmaster:
            self.postmaster.send_signal(signal.SIGINT if cleanly else signal.SIGQUIT)
            self.postmaster.wait()
            self.postmaster = None

    def remove(self):
        self.stop(cleanly=False)
        shutil.rmtree(self.folder)

    def conninfo(self, database="postgres", user="postgres"):
        return f"host={self.folder} port=5432 dbname={database} user={user}"

    def connect(self, database="postgres", user="postgres"):
        return Connection.connect(
            self.conninfo(database, user), autocommit=True, cursor_factory=psycopg.ClientCursor
        )


class Connection(psycopg.Connection):
    """Commits each statement, and puts parameters into its text, so that utility commands work."""

    def rows(self, query, *parameters):
        return self.execute(query, parameters or None).fetchall()

    def column(self, query, *parameters):
        return [row[0] for row in self.rows(query, *parameters)]

    def value(self, query, *parameters):
        (only,) = self.column(query, *parameters)
        return only

    def record_notices(self):
        """Returns a list that receives the severity, the text and the hint of each later notice."""
        notices = []

        def record(notice):
            text = f"{notice.message_primary} {notice.message_detail or ''}".strip()
            notices.append((notice.severity, text, notice.message_hint))

        self.add_notice_handler(record)
        return notices

    def temporary_files(self):
        return self.column("SELECT pg_ls_dir('base/pgsql_tmp', true, false)")

    def another(self):
        """A new connection to the same database."""
        return self.connect(self.info.dsn, autocommit=True, cursor_factory=self.cursor_factory)


def private_bytes(pid):
    """The memory that a process has to itself."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("RssAnon:")[1].split()[0]) << 10
