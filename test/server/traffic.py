"""Clients that work on tables in the background, each on its own connection."""

import random
import threading
import time

import psycopg
from cluster import wait_until
from table import Table

write, vacuum, check = Table.change, Table.vacuum, Table.check


def read(table):
    return table.compare_random(2)


def read_many(table):
    return table.compare_many(30)


class Client(threading.Thread):
    """Repeats `job` on random tables. `done` adds up what the job returns, or else its runs."""

    def __init__(self, job, db, tables, rng, stopping):
        super().__init__(daemon=True)
        self.job, self.db, self.stopping = job, db.another(), stopping
        self.pid = self.db.info.backend_pid
        self.rng = random.Random(rng.random())
        self.tables = [table.through(self.db, self.rng) for table in tables]
        self.done = 0
        self.error = None

    def run(self):
        try:
            while not self.stopping.is_set():
                self.done += self.job(self.rng.choice(self.tables)) or 1
                if self.job not in (read, read_many):
                    time.sleep(0.002)  # leaves the readers some of a small machine
        except BaseException as error:
            self.error = error
        finally:
            self.db.close()


class Traffic:
    """Runs a client for each job while the block lasts, and then raises what any of them raised."""

    def __init__(self, db, tables, rng, jobs):
        self.stopping = threading.Event()
        self.clients = [Client(job, db, tables, rng, self.stopping) for job in jobs]
        self.server_will_crash = False

    def __enter__(self):
        for client in self.clients:
            client.start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        for client in self.clients:
            client.join()
        self.raise_errors()

    def raise_errors(self):
        for error in (client.error for client in self.clients if client.error):
            disconnected = isinstance(error, psycopg.OperationalError) and not error.sqlstate
            if not (self.server_will_crash and disconnected):
                raise error

    def wait_for(self, job, count):
        """Waits until the clients with this job have done `count` more."""

        def done():
            self.raise_errors()
            return sum(client.done for client in self.clients if client.job is job)

        goal = done() + count
        while (so_far := done()) < goal:
            wait_until(lambda: done() > so_far, f"{job.__name__} makes progress")
