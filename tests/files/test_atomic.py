import errno
import os
import stat
import threading

import pytest

from gpkit.files.atomic import check_writable, replacing, write_text


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
def test_a_write_that_fails_half_way_leaves_the_old_file_and_nothing_else(tmp_path, failure):
    path = tmp_path / "model.json"
    write_text(path, "old")
    with pytest.raises(type(failure)), replacing(path) as stream:
        stream.write(b"ne")
        stream.flush()
        raise failure
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_links_and_permissions_survive(tmp_path):
    path, link = tmp_path / "private", tmp_path / "link"
    path.write_text("old")
    path.chmod(0o600)
    link.symlink_to(path)
    write_text(link, "né")
    assert link.is_symlink()
    assert path.read_bytes() == "né".encode()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe, received = tmp_path / "pipe", []
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: received.append(pipe.read_text()), daemon=True)
    reader.start()
    check_writable(pipe)
    write_text(pipe, "text")
    reader.join(10)
    assert received == ["text"]
    assert pipe.is_fifo()


def test_the_check_names_the_path_and_creates_nothing(tmp_path):
    check_writable(tmp_path / "new")
    with pytest.raises(FileNotFoundError, match=r"absent.new"):
        check_writable(tmp_path / "absent" / "new")
    with pytest.raises(IsADirectoryError):
        check_writable(tmp_path)
    assert not list(tmp_path.iterdir())


def lock_target(monkeypatch, failure_count):
    """As on Windows, where a file that another process has open cannot be replaced."""
    attempts = []

    def replace(source, target, replace=os.replace):
        attempts.append(source)
        if len(attempts) <= failure_count:
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace)
    monkeypatch.setattr("time.sleep", lambda seconds: None)


def test_a_briefly_locked_target_is_replaced(tmp_path, monkeypatch):
    lock_target(monkeypatch, 3)
    write_text(tmp_path / "a", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new"]


def test_a_target_that_stays_locked_is_kept_and_named(tmp_path, monkeypatch):
    (path := tmp_path / "model.json").write_text("old")
    lock_target(monkeypatch, 1000)
    with pytest.raises(PermissionError, match=r"model\.json"):
        write_text(path, "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_only_calls_that_windows_allows_are_made(tmp_path, monkeypatch):
    def replace(source, target, replace=os.replace):
        assert stream.closed
        replace(source, target)

    def fsync(descriptor):
        assert stat.S_ISREG(os.fstat(descriptor).st_mode)

    (path := tmp_path / "a").write_text("old")
    monkeypatch.setattr(os, "replace", replace)
    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.delattr(os, "fchmod", raising=False)
    with replacing(path) as stream:
        stream.write(b"new")
    assert path.read_text() == "new"


def test_a_draft_that_cannot_be_deleted_does_not_hide_the_cause(tmp_path, monkeypatch):
    def unlink(path, **options):
        raise PermissionError(errno.EACCES, "Access is denied")

    monkeypatch.setattr("pathlib.Path.unlink", unlink)
    with pytest.raises(OSError, match="No space"), replacing(tmp_path / "a"):
        raise OSError(errno.ENOSPC, "No space")
