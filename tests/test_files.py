from pathlib import Path

import pytest

from trtface import TrtfaceError, files


@pytest.mark.parametrize("failing_rename", [1, 2])
def test_an_interrupted_folder_leaves_the_old_one(tmp_path, monkeypatch, failing_rename):
    files.write_folder(tmp_path / "engine", {"plan": b"old"})
    rename, calls = Path.rename, []

    def interrupted(source, target):
        calls.append(source)
        if len(calls) == failing_rename:
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        files.write_folder(tmp_path / "engine", {"plan": b"new"})
    assert [path.name for path in tmp_path.rglob("*")] == ["engine", "plan"]
    assert (tmp_path / "engine/plan").read_bytes() == b"old"


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    files.write_bytes(tmp_path / "a", b"old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(TrtfaceError, match="No space left"):
        files.write_bytes(tmp_path / "a", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_link_cannot_hide_an_input(tmp_path):
    (tmp_path / "a").touch()
    (tmp_path / "b").symlink_to(tmp_path / "a")
    with pytest.raises(TrtfaceError, match="also an input"):
        files.refuse_overwriting([tmp_path / "b"], [tmp_path / "a"])


def test_finding_skips_hidden_files_and_survives_a_loop(tmp_path):
    for name in ("a.JPG", "._a.jpg", ".thumbnails/b.jpg", "deep/c.jpg", "notes.txt"):
        files.write_bytes(tmp_path / name, b"")
    (tmp_path / "deep/loop").symlink_to(tmp_path)
    assert files.find(tmp_path, frozenset({".jpg"})) == [tmp_path / "a.JPG", tmp_path / "deep/c.jpg"]


def test_a_replaced_file_keeps_its_mode_and_its_draft_is_private(tmp_path):
    (path := tmp_path / "a").touch()
    path.chmod(0o640)
    with files.writing(path) as draft:
        assert draft.stat().st_mode & 0o077 == 0
    assert path.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("stem", ["a", "a" * 251])
def test_numbers_go_on_after_old_files_are_deleted(tmp_path, stem):
    first, second = (files.create_numbered(tmp_path / f"{stem}.mp4") for _ in range(2))
    first.unlink()
    third = files.create_numbered(first)
    assert (first.stem, second.name[-9:], third.name[-9:]) == (stem, "_0002.mp4", "_0003.mp4")
