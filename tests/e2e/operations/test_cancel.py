"""A cancel, a timeout, a lost client or a closed session undoes a rewrite before the seal, and waits after it.

Each test has one table for each of the four, named after it, and stops them all inside a running write.
"""

import math
import time

import pytest

from harness import State
from harness.calls import send_cancel, send_close_session
from harness.targets import NEW, OLD, create, read, statement

TABLES = ["cancelled", "dropped", "closed", "timed_out"]


@pytest.fixture
def clients(direct, connect, tapped):
    for table in TABLES:
        create(direct, table)
    return {table: connect(tapped) for table in TABLES}


def interrupt(clients, cancelled):
    """Returns the functions that wait for the replies."""
    clients["dropped"].drop()
    return [send_cancel(cancelled), send_close_session(clients["closed"])]


def test_before_the_seal_nothing_changes_and_nothing_is_left(clients, connect, tapped, tap, gate, warehouse):
    gates = {table: gate(warehouse.stage_folder(table)) for table in TABLES}
    started = time.monotonic()
    operations = {table: clients[table].start(statement("UPDATE", table)) for table in TABLES[:3]}
    for table in operations:
        gates[table].wait()
    # One rewrite gets to its stage in less time than three did.
    timeout = math.ceil(time.monotonic() - started) + 1

    for reply in interrupt(clients, operations["cancelled"]):
        reply()
    timed_out = clients["timed_out"].start(statement("UPDATE", "timed_out"), query_timeout=timeout)
    gates["timed_out"].wait()

    assert operations["cancelled"].wait().state == State.CANCELED
    status = timed_out.wait()
    assert (status.state, status.sql_state) == (State.ERROR, "HYT00")
    assert "unchanged" in status.error_message
    assert warehouse.leftovers("cancelled") + warehouse.leftovers("closed") + warehouse.leftovers("timed_out") == []
    warehouse.wait_until_clean("dropped")
    assert not any(stage.occupied() for stage in gates.values())
    assert not [text for text in tap.texts() if " Commit */" in text]
    reader = connect(tapped)
    assert {table: read(reader, table) for table in TABLES} == dict.fromkeys(TABLES, OLD)


@pytest.mark.overwrite
def test_after_the_seal_the_commit_runs_to_its_end(clients, connect, tapped, tap, gate, warehouse):
    gates = {table: gate(warehouse.folder(table)) for table in TABLES}
    started = time.monotonic()
    operations = {table: clients[table].start(statement("UPDATE", table)) for table in TABLES[:3]}
    for table in operations:
        gates[table].wait()
    # One rewrite gets to its commit in less time than three did.
    timeout = math.ceil(time.monotonic() - started) + 1
    calls_before = len(tap.calls)

    replies = interrupt(clients, operations["cancelled"])
    timed_out = clients["timed_out"].start(statement("UPDATE", "timed_out"), query_timeout=timeout)
    expired = time.monotonic() + timeout
    gates["timed_out"].wait()
    while time.monotonic() <= expired:
        assert timed_out.state() == State.RUNNING

    assert not {"CancelOperation", "CloseSession"} & set(tap.texts()[calls_before:])
    for commit in gates.values():
        assert commit.occupied()
        commit.open()
    for reply in replies:
        reply()
    assert operations["cancelled"].result() == timed_out.result() == [(2,)]
    reader = connect(tapped)
    for table in TABLES:
        assert read(reader, table) == NEW["UPDATE"], table
        warehouse.wait_until_clean(table)
    assert not [text for text in tap.texts()[calls_before:] if " Recover */" in text]
