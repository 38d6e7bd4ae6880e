"""--archive and --rejects in each store that has them. tests/api/test_moves.py has the rules."""

import errno
import os

import pytest
from cli_support import make_items, query
from store_support import find, names, only

import crudsync
from crudsync.errors import InputError, NoFilesError
from crudsync.sources.stores import disk
from crudsync.sources.stores.store import ChangedError, NameTakenError

BUCKETS = ("S3", "Azure", "Google")
RENAMING = ("Disk", "Sftp", "Ftp")
everywhere = only(*RENAMING, *BUCKETS)


def adding(number, name="x"):
    return f"Action,id,name\nADD,{number},{name}\n".encode()


FAILING = b"Action,id,name\nEDIT,99,x\n"


class Job:
    """An inbox in a store, with its archive and its rejects inside it."""

    def __init__(self, store, folder, tmp_path):
        make_items(tmp_path)
        self.store, self.folder, self.db = store, folder, tmp_path / "items.db"

    def put(self, path, data):
        self.store.put(f"{self.folder}/{path}", data)

    def run(self, **options):
        url = self.store.url(self.folder)
        usual = {"archive": f"{url}/done", "rejects": f"{url}/bad", "per_file": True}
        usual |= {"table": "items", "recursive": True, "storage_option": self.store.options}
        return crudsync.apply(f"{url}/", self.db, **usual | options)

    def files(self):
        found = find(self.store.url(f"{self.folder}/**/*.*"), self.store.options)
        found += find_or_none(self.store.url(f"{self.folder}/**/*.txt"), self.store.options)
        assert not list((self.store.folder / self.folder).glob("**/.crudsync-*"))
        return dict(zip(names(found, self.folder), (file.read() for file in found)))

    def kind(self):
        """The class of the store's client side, to hook into."""
        url = self.store.url(self.folder)
        [file, *_] = find(f"{url}/", self.store.options)
        return type(file.read.func.__self__)


def find_or_none(url, settings):
    try:
        return find(url, settings)
    except NoFilesError:
        return []


@pytest.fixture
def job(store, folder, tmp_path):
    return Job(store, folder, tmp_path)


@everywhere
def test_files_are_archived_and_rejected_and_then_not_found_again(job):
    job.put("a.csv", adding(3))
    job.put("east/b #1 é+%20.csv", adding(4))
    job.put("c.csv", FAILING)
    job.put("d.xlsx", b"PK\x03\x04 cut short")
    before = job.files()
    job.run(dry_run=True)
    assert job.files() == before

    result = job.run()
    after = job.files()
    assert after.pop("bad/c.csv.report.xlsx").startswith(b"PK")
    assert b"damaged" in after.pop("bad/d.xlsx.report.txt")
    assert after == {
        "done/a.csv": adding(3),
        "done/east/b #1 é+%20.csv": adding(4),
        "bad/c.csv": FAILING,
        "bad/d.xlsx": before["d.xlsx"],
    }
    assert result.files[0].moved_to == job.store.url(f"{job.folder}/done/a.csv")
    assert result.exit_code == 1
    with pytest.raises(NoFilesError):
        job.run()
    assert query(job.db, "SELECT id FROM items") == [(1,), (2,), (3,), (4,)]


@everywhere
def test_nothing_is_overwritten_and_the_same_bytes_are_kept_once(job):
    job.put("done/a.csv", adding(7))
    job.put("bad/c.csv.report.xlsx", b"someone's notes")
    job.put("c.csv", FAILING)
    for _ in range(2):
        job.put("a.csv", adding(3))
        job.run()
    after = job.files()
    del after["bad/c (2).csv.report.xlsx"]
    assert after == {
        "done/a.csv": adding(7),
        "done/a (2).csv": adding(3),
        "bad/c.csv.report.xlsx": b"someone's notes",
        "bad/c (2).csv": FAILING,
    }


@everywhere
def test_an_upload_of_the_same_size_after_the_reading_stays(job):
    job.put("a.csv", adding(3))
    result = job.run(progress=lambda step, *_: step == "Committing" and job.put("a.csv", adding(4)))
    assert (result.ok, job.files()) == (True, {"a.csv": adding(4)})
    assert "changed since it was read" in result.notes[0]


@everywhere
@pytest.mark.parametrize("has_copy", [False, True])
def test_an_upload_in_the_middle_of_the_move_stays(job, monkeypatch, has_copy):
    job.put("a.csv", adding(3))
    if has_copy:
        job.put("done/a.csv", adding(3))
    monkeypatch.setattr(job.kind(), "make_folder", lambda *_: job.put("a.csv", adding(4, "new")))
    job.put("done/other.csv", b"x")
    result = job.run()
    after = job.files()
    assert (after["a.csv"], after.get("done/a.csv", adding(3))) == (adding(4, "new"), adding(3))
    assert result.files[0].moved_to is None


@everywhere
@pytest.mark.parametrize("data", [adding(3), FAILING], ids=["applied", "failed"])
def test_a_move_that_was_cut_short_is_finished_by_the_next_run(job, monkeypatch, store, data):
    job.put("a.csv", data)
    kind = job.kind()
    last_step = "remove" if store.has_fingerprints else "rename"
    real = getattr(kind, last_step)

    def killed(self, file, *rest):
        if getattr(file, "path", file).endswith("a.csv"):
            raise SystemExit
        real(self, file, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(kind, last_step, killed)
        with pytest.raises(SystemExit):
            job.run()
    assert job.files()["a.csv"] == data
    job.run()
    expected = ["bad/a.csv", "bad/a.csv.report.xlsx"] if data == FAILING else ["done/a.csv"]
    assert sorted(job.files()) == expected


@only("S3", "Azure")  # Google's emulator ignores conditions.
def test_the_store_itself_refuses_a_write_that_has_come_too_late(job, monkeypatch):
    job.put("a.csv", adding(3))
    [file] = find(job.store.url(f"{job.folder}/"), job.store.options)
    client, [entry] = file.read.func.__self__, file.read.args
    job.put("a.csv", adding(4))
    with monkeypatch.context() as patch:
        patch.setattr(client, "lookup", lambda path: None)
        with pytest.raises(NameTakenError):
            client.create(entry.path, b"other")
        patch.setattr(client, "lookup", lambda path: entry)
        with pytest.raises(ChangedError):
            client.remove(entry)
    assert job.files() == {"a.csv": adding(4)}


@only("Disk")
def test_an_archive_on_another_file_system(job, monkeypatch):
    rename = disk._rename_without_replacing  # noqa: SLF001

    def within_one_folder(path, target):
        if os.path.dirname(path) != os.path.dirname(target):  # noqa: PTH120
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        rename(path, target)

    monkeypatch.setattr(disk, "_rename_without_replacing", within_one_folder)
    job.put("a.csv", adding(3))
    job.run()
    assert job.files() == {"done/a.csv": adding(3)}


@only("Sftp")
def test_an_archive_that_is_the_inbox_by_another_name_loses_nothing(job, store):
    job.put("a.csv", adding(3))
    (store.folder / f"link-{job.folder}").symlink_to(job.folder)
    result = job.run(archive=store.url(f"link-{job.folder}"))
    assert (job.files(), "already" in result.notes[0]) == ({"a.csv": adding(3)}, True)


@only("Vsftpd")
def test_a_login_that_may_not_write_leaves_the_run_standing(job):
    job.put("a.csv", adding(3))
    result = job.run()
    assert (result.ok, result.run, job.files()) == (True, 1, {"a.csv": adding(3)})
    assert "Not moved" in result.notes[0]
    assert "refused access" in result.notes[0]


@only("S3", "Disk")
@pytest.mark.parametrize("folder_of", ["s3://other/done", "sftp://me:hush@127.0.0.1/done"])
def test_a_folder_in_another_store_is_refused(job, folder_of):
    job.put("a.csv", adding(3))
    with pytest.raises(InputError, match="must be in the same store") as raised:
        job.run(archive=folder_of)
    assert "hush" not in str(raised.value)
    assert query(job.db, "SELECT count(*) FROM items") == [(2,)]


@only("Web")
def test_other_stores_refuse_before_anything_is_changed(job):
    job.put("a.csv", adding(3))
    with pytest.raises(InputError, match="--archive cannot move files in the store of http"):
        job.run()
    assert query(job.db, "SELECT count(*) FROM items") == [(2,)]


@only("Ftp")
def test_a_page_shows_no_password_of_a_folder(job, store, tmp_path):
    job.put("a.csv", adding(3))
    folder_url = store.url("done").replace("@", ":hush@", 1)
    job.run(archive=folder_url, dry_run=True, per_file=False, report=tmp_path / "plan.html")
    page = (tmp_path / "plan.html").read_text(encoding="utf-8")
    assert ("--archive" in page, "hush" in page) == (True, False)
