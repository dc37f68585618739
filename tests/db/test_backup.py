"""Backup and restore, by the steps in docs/operate/backup.md."""

import asyncio
import os
import shutil
import sqlite3
import stat
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from runlore.app import retention
from runlore.db import schema
from tests.support.daemon import Daemon, run, run_json
from tests.support.replicas import on_postgres
from tests.support.rig.programs import require
from tests.support.world import World


async def live_through_two_incidents(lore):
    lore.write()
    for day, choice in enumerate(("up", "down")):
        await lore.vote(await lore.meet(World.crashing(days=day)), choice)
    return await lore.incidents(), await lore.trust()


async def assert_it_goes_on_from(lore, before):
    assert (await lore.incidents(), await lore.trust()) == before
    assert (await lore.meet(World.crashing(days=5)))["incident"] == "INC-3"


@pytest.mark.parametrize("is_piped", [False, True])
async def test_a_copy_of_a_database_in_use_restores_incidents_and_trust(lore, tmp_path, is_piped):
    copy = tmp_path / "it's a copy.db"
    async with lore.open():  # while it is open, what is written stays in the write-ahead log
        before = await live_through_two_incidents(lore)
        assert (lore.state / "runlore.db-wal").stat().st_size
        done = await asyncio.to_thread(
            run, "backup", "-" if is_piped else copy, "--state", lore.state
        )
    if is_piped:
        copy.write_bytes(done.stdout_bytes)
    else:
        assert stat.S_IMODE(copy.stat().st_mode) == 0o600
    assert not [*tmp_path.rglob(".runlore-backup-*")]
    shutil.rmtree(lore.state)
    lore.state.mkdir()
    shutil.copy(copy, lore.state / "runlore.db")
    await assert_it_goes_on_from(lore, before)


@on_postgres
async def test_a_dump_of_postgres_restores_incidents_and_trust(
    lore, postgres, tmp_path, monkeypatch
):
    def client(program, url, *options):
        command = [require(program), "--dbname", url.replace(f":{postgres.password}", ""), *options]
        subprocess.run(command, check=True, env={"PGPASSWORD": postgres.password})

    before, dump = await live_through_two_incidents(lore), tmp_path / "runlore.dump"
    client("pg_dump", os.environ["DATABASE_URL"], "--format=custom", "--file", dump)
    monkeypatch.setenv("DATABASE_URL", postgres.new_database())
    client("pg_restore", os.environ["DATABASE_URL"], "--no-owner", "--single-transaction", dump)
    await assert_it_goes_on_from(lore, before)


@pytest.fixture
def move(lore, postgres, tmp_path, monkeypatch):
    """Restores a backup into one new PostgreSQL, which `lore` uses from then on."""
    monkeypatch.setenv("DATABASE_URL", postgres.new_database())
    (config := tmp_path / "postgres.yaml").write_text("database: {url_env: DATABASE_URL}")

    async def restore(backup, status=0):
        lore.database = {"url_env": "DATABASE_URL"}
        options = ("--config", config, "--state", tmp_path / "elsewhere")
        return await asyncio.to_thread(run, "restore", "-", *options, input=backup, status=status)

    return restore


async def backup_of(lore):
    return (await asyncio.to_thread(run, "backup", "-", "--state", lore.state)).stdout_bytes


async def every_row(lore):
    def read(connection):
        tables = schema.metadata.tables
        return {n: connection.execute(t.select().order_by("id")).all() for n, t in tables.items()}

    async with lore.open() as pipeline:
        return await pipeline.context.database.read(read)


async def test_a_backup_of_the_first_release_moves_to_postgres_with_every_row(lore, move):
    stored = Path(__file__).with_name("stored") / "0001"
    shutil.copytree(stored / "catalog", lore.kb, dirs_exist_ok=True)
    (path,) = (str(file.relative_to(lore.kb)) for file in lore.kb.glob("*/*.md"))
    lore.state.mkdir()
    with closing(sqlite3.connect(lore.state / "runlore.db")) as database:
        database.executescript((stored / "database.sql").read_text())
    backup = await backup_of(lore)
    before = await every_row(lore), await lore.trust(path)
    await move(backup)
    assert (await every_row(lore), await lore.trust(path)) == before
    report = await lore.meet(World.crashing(days=20))
    assert (report["incident"], report["entry"]) == ("INC-3", path)


async def test_after_a_move_to_postgres_no_number_of_a_pruned_incident_is_reused(lore, move):
    _, trust = await live_through_two_incidents(lore)
    async with lore.open() as pipeline:
        await pipeline.context.database.write(retention.remove, [1, 2])
    await move(await backup_of(lore))
    assert await lore.trust() == trust
    report = await lore.meet(World.crashing(days=5))
    assert (report["incident"], report["answer"]) == ("INC-3", 4)


async def test_postgres_takes_a_backup_whole_or_not_at_all_and_only_while_empty(lore, move):
    before, whole = await live_through_two_incidents(lore), await backup_of(lore)

    async def spoilt(*changes):
        with closing(sqlite3.connect(lore.state / "runlore.db")) as database, database:
            database.execute(*changes)
        return await backup_of(lore)

    for backup, said in (
        (whole[:-10], "not a whole backup"),
        (await spoilt("UPDATE ledger SET data = '{'"), "table ledger has a damaged row"),
        (await spoilt("UPDATE alembic_version SET version_num = '9999'"), "a newer RunLore"),
    ):
        assert said in (await move(backup, status=2)).stderr
    await move(whole)
    assert "is not empty" in (await move(whole, status=2)).stderr
    await assert_it_goes_on_from(lore, before)


def test_a_backup_that_cannot_be_made_says_why_and_harms_nothing(tmp_path):
    state, config = tmp_path / "state", tmp_path / "config.yaml"
    config.write_text("database: {url_env: DATABASE_URL}")

    def refusal(file, *options, status=2):
        return run("backup", file, "--state", state, *options, status=status).stderr

    assert "there is no database" in refusal(tmp_path / "copy")
    run("incidents", "--state", state)
    assert "already exists" in refusal(state / "runlore.db")
    assert "No such file or directory" in refusal(tmp_path / "nowhere/copy")
    assert "pg_dump" in refusal(tmp_path / "copy", "--config", config)
    assert "leave one out" in refusal("-", "--json")
    (state / "runlore.db").write_text("not a database" * 100)
    assert "not a database" in refusal(tmp_path / "copy", status=1)
    assert not (tmp_path / "copy").exists()


@pytest.mark.parametrize("is_piped", [False, True])
async def test_a_restore_goes_back_and_keeps_what_it_replaced(lore, tmp_path, is_piped):
    copy, state = tmp_path / "copy.db", ("--state", lore.state)
    before = await live_through_two_incidents(lore)
    await asyncio.to_thread(run, "backup", copy, *state)
    await lore.meet(World.crashing(days=3))
    source = "-" if is_piped else copy
    await asyncio.to_thread(run, "restore", source, *state, input=copy.read_bytes())
    (kept,) = lore.state.glob("before-restore-*.db")
    await assert_it_goes_on_from(lore, before)
    elsewhere = ("--state", tmp_path / "elsewhere")
    assert await asyncio.to_thread(run_json, "restore", kept, *elsewhere) == [{"previous": None}]
    assert "INC-3" in (await asyncio.to_thread(run, "incidents", *elsewhere)).stdout


async def test_a_database_that_was_not_closed_is_restored_with_its_write_ahead_log(lore, tmp_path):
    left, state = tmp_path / "left", ("--state", lore.state)
    await lore.incidents()  # the tables are then in the file itself, which passes every check
    async with lore.open():
        before = await live_through_two_incidents(lore)
        shutil.copytree(lore.state, left)  # as a kill or a volume's snapshot leaves it
    await asyncio.to_thread(run, "restore", left / "runlore.db", *state)
    await assert_it_goes_on_from(lore, before)


async def test_a_backup_that_is_not_whole_replaces_nothing(lore, tmp_path):
    before, state = await live_through_two_incidents(lore), ("--state", lore.state)
    whole = (await asyncio.to_thread(run, "backup", "-", *state)).stdout_bytes
    for broken in (b"", b"error: unable to upgrade connection", whole[:8192], whole[:-10]):
        done = await asyncio.to_thread(run, "restore", "-", *state, input=broken, status=2)
        assert "not a whole backup" in done.stderr
    await assert_it_goes_on_from(lore, before)


def test_the_database_of_a_running_daemon_is_not_replaced(tmp_path):
    copy, state = tmp_path / "copy.db", ("--state", tmp_path / "state")
    with Daemon(tmp_path):
        run("backup", copy, *state)
        assert "stop it first" in run("restore", copy, *state, status=2).stderr
