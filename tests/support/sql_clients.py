"""Runs a script with the database's own client, at its default settings."""

import os
import re
import shutil
import subprocess
from typing import NamedTuple

import pytest

from crudsync.databases.address import parse_address

TUNED = ("sqlite", "postgresql", "mysql", "mssql")
WAYS = ("file", "stdin", "source")
"""A file option, standard input, or the client's own command, typed at its prompt."""


class Ran(NamedTuple):
    code: int
    out: str
    errors: str

    @property
    def failed(self):
        return bool(self.code or re.search(r"error|^Msg [1-9]", self.errors, re.I | re.M))

    @property
    def stopped(self):
        return "Nothing was changed. The script stopped at " in self.errors


def _program(name):
    path = shutil.which(name)
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def command(url, path, way="stdin", options=()):
    """The command, and what it is to be fed. Start-up files are left unread."""
    address, script = parse_address(url), path.read_bytes()
    if address.dialect == "sqlite":
        client = [_program("sqlite3"), "-init", os.devnull, *options, address.database]
        read = f".read '{path}'"
        if way == "file":
            return [*client, read], b""
        if way == "source":
            return [client[0], "-interactive", *client[1:]], f"{read}\n".encode()
        return client, script
    if address.dialect == "postgresql":
        client = [_program("psql"), "-X", *options, url]
        if way == "file":
            return [*client, "-f", path], b""
        return client, f"\\i '{path}'\n".encode() if way == "source" else script
    if address.dialect == "mysql":
        program = os.environ.get("CRUDSYNC_TEST_MYSQL_CLIENT") or _program("mariadb")
        client = [*program.split(), "--no-defaults", "--protocol=tcp", "-h", address.host]
        client += ["-P", str(address.port), "-u", address.user, *options, address.database]
        if way == "file":
            return [*client, "-e", f"source {path}"], b""
        if way == "source":  # At its prompt, it goes on after an error.
            return [*client, "--force"], f"source {path}\n".encode()
        return client, script
    # FreeTDS's client sends a batch at each GO and goes on after an error, as sqlcmd does.
    client = [_program("tsql"), "-H", address.host, "-p", str(address.port), "-o", "q"]
    return [*client, "-U", address.user, "-P", address.password, "-D", address.database], script


def run_script(url, path, way="stdin", options=(), then=b"", **variables):
    """`then` is typed afterwards."""
    arguments, fed = command(url, path, way, options)
    done = subprocess.run(
        arguments,
        input=fed + then,
        capture_output=True,
        timeout=300,
        env=os.environ | variables,
    )
    out, errors = (text.decode(errors="replace") for text in (done.stdout, done.stderr))
    return Ran(done.returncode, out, errors)


def scripted(db, source, table=None, **options):
    """Writes both scripts, and returns the result."""
    result = db.apply(source, table, script=db.folder / "change.sql", **options)
    assert result.script, (result.notes, [row.reason for row in result.where("failed")])
    return result


def commits(db, path, way="stdin", **keywords):
    ran = run_script(db.url, path, way, **keywords)
    assert not ran.failed, ran


def stops(db, path, row, way="stdin"):
    """Runs a script that must fail, and name this row. Returns what the client said."""
    ran = run_script(db.url, path, way)
    if way == "stdin" and db.dialect != "mssql":
        assert ran.code, ran
    if db.is_oracle_mysql and not ran.stopped:  # At MySQL's own error, it names only the line.
        assert " at line " in ran.errors, ran
        ran = run_script(db.url, path, "source")
    said = ran.errors.replace("''", "'")  # SQLite quotes the message.
    assert f"Nothing was changed. The script stopped at {row}" in said, ran
    return ran.out + ran.errors
