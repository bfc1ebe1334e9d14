import io
import json
import os
import pickle
import zipfile

import numpy as np
import pytest

import equiport as eq
from equiport.errors import ModelFileError


@pytest.fixture
def path(tmp_path):
    eq.FairScore().fit([1, 2, 3, 6], list("aabb")).save(tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, member, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member] = change(members[member])
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def as_npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def test_every_truncation_is_refused(path):
    whole = path.read_bytes()
    for length in range(0, len(whole), 7):
        path.write_bytes(whole[:length])
        with pytest.raises(ModelFileError, match="truncated"):
            eq.load(path)


def test_a_flipped_bit_never_changes_a_price(path):
    whole, refused = path.read_bytes(), 0
    for position in range(len(whole)):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 4]) + whole[position + 1 :])
        try:
            assert eq.load(path).transform([1, 6], ["a", "b"]).tolist() == [2, 4]
        except ModelFileError:
            refused += 1
    assert refused > len(whole) / 2


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 99}, "newer equiport"), ({"kind": "Novel"}, "Novel")],
)
def test_files_from_later_versions(path, change, message):
    rewrite(path, "model.json", lambda text: json.dumps(json.loads(text) | change))
    with pytest.raises(ModelFileError, match=message):
        eq.load(path)


@pytest.mark.parametrize(
    "content",
    [as_npy(np.array([print], dtype=object)), as_npy(np.arange(6.0)[::-1]), pickle.dumps(print)],
)
def test_only_plain_increasing_knots_are_loaded(path, content):
    rewrite(path, "0.npy", lambda _: content)
    with pytest.raises(ModelFileError, match="damaged"):
        eq.load(path)


def test_a_failed_save_harms_nothing(path, monkeypatch):
    before = path.read_bytes()

    def full_disk(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        eq.QuantileMap().fit([1], [2]).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
