"""A cache that is damaged, or can't be written, only costs time."""

import resource

import numpy as np
import pytest

from flappy import kernels


def double(values):
    values[0] *= 2


def doubles():
    values = np.ones(1)
    kernels.kernel(double)(values)
    return values[0] == 2


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(kernels, "cache_folder", lambda: tmp_path)


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
def test_a_file_that_is_cut_in_half_is_replaced(tmp_path, suffix):
    assert doubles()
    (file,) = tmp_path.rglob(f"*{suffix}")
    file.write_bytes(half := file.read_bytes()[: file.stat().st_size // 2])
    assert doubles() and len(file.read_bytes()) > len(half)


def test_a_file_that_cant_be_written_is_done_without(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        works = doubles()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert works and not list(tmp_path.rglob("*.nbc"))
