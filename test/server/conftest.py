"""Fixtures.

METRICDB_SEED picks other random cases. METRICDB_SOAK makes the tests long: 1 is the whole soak,
and 0.1 a tenth of it.
"""

import itertools
import os
import random
import re

import pytest
from cluster import Cluster, Installation
from plans import ARRAYS, PGVECTOR

SEED = os.environ.get("METRICDB_SEED", "1")
SOAK = float(os.environ.get("METRICDB_SOAK", "0"))

# The caller's libpq settings must not lead a test to another server.
for name in [name for name in os.environ if name.startswith("PG") and name != "PG_CONFIG"]:
    del os.environ[name]

# Signs of a fault that the client may never see.
TROUBLE = re.compile(
    r"^.*(PANIC|TRAP:|terminated by signal (?!9)|deadlock detected"
    r"|WARNING: .*(leak|not closed|still|you don't own|problem in alloc)).*$",
    re.MULTILINE,
)

database_numbers = itertools.count()


def pytest_report_header():
    return f"METRICDB_SEED={SEED}"


def pytest_collection_modifyitems(items):
    if SOAK:
        for item in items:
            item.add_marker(pytest.mark.timeout(4 * 3600))


@pytest.fixture
def rng(request):
    """Depends only on the seed and the test's name, so a test repeats when it runs alone."""
    return random.Random(f"{SEED} {request.node.name}")


@pytest.fixture(scope="session")
def effort():
    """effort(a, b) is a in `make check` and b in `make soak`."""
    return lambda short, long: max(short, round(long * SOAK))


@pytest.fixture(scope="session")
def installation():
    installation = Installation(os.environ["PG_CONFIG"], os.environ["METRICDB_STAGE"])
    yield installation
    installation.remove()


@pytest.fixture(scope="session")
def cluster(installation):
    """The running server that most tests share."""
    cluster = Cluster(installation)
    try:
        cluster.initialise()
        cluster.start()
        yield cluster
    finally:
        cluster.remove()


@pytest.fixture
def empty_db(cluster):
    """A connection to a new database of the shared server."""
    cluster.wait_until_ready()
    name = f"test{next(database_numbers)}"
    log_start = cluster.log.stat().st_size
    with cluster.connect() as admin:
        admin.execute(f"CREATE DATABASE {name}")
    with cluster.connect(name) as connection:
        yield connection
    cluster.wait_until_ready()
    with cluster.connect() as admin:
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
    assert_no_trouble(cluster, log_start)


@pytest.fixture
def db(empty_db):
    """The same, with metricdb."""
    empty_db.execute("CREATE EXTENSION metricdb")
    return empty_db


@pytest.fixture
def vector_db(db):
    """The same, with pgvector and metricdb_vector."""
    if not db.rows("SELECT FROM pg_available_extensions WHERE name = 'vector'"):
        pytest.skip("this PostgreSQL has no pgvector")
    db.execute("CREATE EXTENSION metricdb_vector CASCADE")
    return db


@pytest.fixture(params=[ARRAYS, PGVECTOR], ids=["arrays", "pgvector"])
def vectors(request):
    """Runs a test on arrays and on pgvector's type, with what each needs in `db`."""
    request.getfixturevalue("vector_db" if request.param is PGVECTOR else "db")
    return request.param


@pytest.fixture
def new_cluster(installation):
    """Makes clusters of the test's own, running, with metricdb in the database postgres."""
    clusters = []

    def make(standby_of=None, initdb=(), installation=installation, version=None, **settings):
        cluster = Cluster(installation)
        clusters.append(cluster)
        if standby_of:
            cluster.copy_as_standby_of(standby_of)
        else:
            cluster.initialise(*initdb)
        cluster.configure(**settings)
        cluster.start()
        if not standby_of:
            with cluster.connect() as connection:
                choice = f"VERSION '{version}'" if version else ""
                connection.execute(f"CREATE EXTENSION metricdb {choice}")
        return cluster

    yield make
    try:
        for cluster in clusters:
            assert_no_trouble(cluster)
    finally:
        for cluster in reversed(clusters):
            cluster.remove()


def assert_no_trouble(cluster, log_start=0):
    with open(cluster.log, errors="replace") as log:
        log.seek(log_start)
        trouble = TROUBLE.search(log.read())
    assert not trouble, f"the server's log says: {trouble[0]}"
