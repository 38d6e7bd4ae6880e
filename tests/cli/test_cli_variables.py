"""${NAME} in a job file."""

import pytest
from cli_support import crudsync, crudsync_json, make_items, query

from crudsync.cli.variables import Variables
from crudsync.databases.address import parse_address
from crudsync.errors import InputError
from crudsync.sources.stores import urls

ODD = " p@ss/w:rd#?%41&;}{'\"é${X}\\"


def expand(key, text, **environment):
    return Variables("job.toml", environment).expand(key, text)


def test_any_password_survives_a_url():
    address = parse_address(expand("db", "mysql://${U}:${P}@${H}/shop", U="a@b", P=ODD, H="h:33"))
    assert (address.user, address.password, address.host, address.port) == ("a@b", ODD, "h", 33)
    in_query = parse_address(expand("db", "postgresql://h/shop?password=${P}&port=1", P=ODD))
    assert in_query.settings == {"password": ODD, "port": "1"}
    [source] = expand("sources", ["sftp://me:${P}@h/${DIR}/*.csv"], P=ODD, DIR="in/new")
    root, path = urls.split(source)
    assert (root.password, path) == (ODD, "in/new/*.csv")


@pytest.mark.parametrize("setting", ["${P}", "{${P}}", '"${P}"', "'${P}'"])
def test_any_password_survives_a_connection_string(setting):
    address = parse_address(expand("db", f"Server=${{H}};PWD={setting};UID=me", H="h", P=ODD))
    assert address.settings == {"Server": "h", "PWD": ODD, "UID": "me"}


def test_elsewhere_a_value_is_taken_as_it_is():
    url = "postgresql://me:a%40b@h/shop"
    assert expand("db", "${SECRET_DB}", SECRET_DB=url) == url
    assert expand("sources", "az://drop/in?${SAS}", SAS="sv=1&sig=a%2B") == (
        "az://drop/in?sv=1&sig=a%2B"
    )
    nested = expand("storage_option", {"a": {"b": "${TOKEN}"}, "c": 1}, TOKEN=ODD)
    assert nested == {"a": {"b": ODD}, "c": 1}
    assert expand("note", "$5 $${KEPT}${EMPTY} ${PWD}", EMPTY="", PWD="/x") == "$5 ${KEPT} /x"


@pytest.mark.parametrize(
    ("key", "text", "message"),
    [
        ("db", "${UNSET}", "needs the environment variable UNSET, which is not set"),
        ("db", "${A:-b}", "does not name a variable"),
        ("sources", "${EMPTY}/in", "starts with EMPTY, which is empty"),
        ("note", "for ${DB_PASSWORD}", "would show"),
        ("sources", "https://h/${DB_PASSWORD}/a.csv", "would show"),
    ],
)
def test_what_is_refused(key, text, message):
    with pytest.raises(InputError, match=message) as raised:
        expand(key, text, EMPTY="", DB_PASSWORD="hush")
    assert "hush" not in str(raised.value)


def test_a_job_needs_only_the_variables_that_the_command_uses(tmp_path):
    make_items(tmp_path, "DELETE,1,,")
    job = tmp_path / "job.toml"
    job.write_text(
        'source = "${IN}/items.csv"\ndb = "${DB}"\nmax-deletes = "${MOST}"\nnote = "${UNSET}"'
    )
    command = ["apply", "--job", job, "--note", "typed"]
    given = {"IN": str(tmp_path), "DB": "items.db"}
    assert "whole number" in crudsync_json(*command, **given, MOST="x", exit_code=2)["error"]
    crudsync_json(*command, **given, MOST="1")
    assert query(tmp_path / "items.db", "SELECT id FROM items") == [(2,)]
    assert len(crudsync_json("history", "--job", job, DB="items.db")["runs"]) == 1


def test_a_secret_shows_in_no_error(tmp_path):
    make_items(tmp_path, "DELETE,1,,")
    job = tmp_path / "job.toml"
    job.write_text('source = "items.csv"\ndb = "${DB_PASSWORD}"')
    done = crudsync("apply", "--job", job, DB_PASSWORD="hush-hush")
    assert (done.returncode, "hush" in done.stdout + done.stderr) == (2, False)


def test_a_job_for_sync_serves_diff_and_history_too(tmp_path):
    for folder in ("live", "staging"):
        make_items(tmp_path / folder, "DELETE,1,,")
    crudsync_json("apply", "items.csv", "--db", "items.db", cwd=tmp_path / "staging")
    job = tmp_path / "job.toml"
    job.write_text(
        'source = "items"\nfrom = "${STAGE}/items.db"\ndb = "live/items.db"\n'
        'missing = "delete"\nnote = "nightly"\nmax-deletes = 1'
    )
    crudsync_json("diff", "--job", job, STAGE="staging", exit_code=5)
    crudsync_json("sync", "--job", job, STAGE="staging")
    assert [run["note"] for run in crudsync_json("history", "--job", job)["runs"]] == ["nightly"]
