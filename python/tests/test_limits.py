"""What cannot fit is refused, under a cap of 1 GB on memory."""

import gzip
import io
import json
import resource
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from toys import refused


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))


def header(shape, code="<f8"):
    out = io.BytesIO()
    np.lib.format.write_array_header_1_0(out, {"descr": code, "fortran_order": False, "shape": shape})
    return out.getvalue()


def with_header(text):
    return len(text).to_bytes(8, "little") + text.encode()


def zeros():
    """Three thousand million of them, as gzip's members."""
    return gzip.compress(bytes(10**7)) * 300


def archive():
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as file:
        file.writestr("x.npy", header((10**6, 1000)))
    return out.getvalue()


TENSOR = {"x": {"dtype": "F32", "shape": [10**5, 10**5], "data_offsets": [0, 4 * 10**10]}}
FILES = {
    "vast.npy": (lambda: header((10**12, 10**12)), "more than the limit"),
    "large.npy": (lambda: header((10**6, 1000)), "would take 8.0 GB"),
    "short.npy": (lambda: header((1000, 1000)), "need 8000000 bytes and it holds 0"),
    "large.npz": (archive, "would take 8.0 GB"),
    "bomb.npy.gz": (lambda: gzip.compress(header((375_000, 1000))) + zeros(), "would take 3.0 GB"),
    "bomb.csv.gz": (zeros, "does not fit in memory"),
    "large.idx": (lambda: bytes([0, 0, 8, 2]) + (40_000).to_bytes(4) * 2, "would take 1.6 GB"),
    "wide.svm": (lambda: b"0 4000000000:1\n", "10000000"),
}
MODELS = {
    "vast.safetensors": (lambda: with_header(json.dumps(TENSOR)), "cut short"),
    "long.safetensors": (lambda: (2**60).to_bytes(8, "little"), "cut short"),
    "nested.safetensors": (lambda: with_header(json.dumps({"__metadata__": {"harmonium": "[" * 10**6}})), "not JSON"),
    "newer.safetensors": (
        lambda: with_header(json.dumps({"__metadata__": {"harmonium": '{"format": 99}'}})),
        "upgrade harmonium",
    ),
    "bomb.safetensors.gz": (zeros, "there is room for"),
}

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")


@pytest.mark.parametrize("name", FILES | MODELS)
def test_a_file_that_claims_too_much(name, command):
    content, cause = (FILES | MODELS)[name]
    Path(name).write_bytes(content())
    refused(f"train {name} -o model" if name in FILES else f"sample {name} -o rows.npy", cause, preexec_fn=cap)


@pytest.mark.parametrize(
    "line",
    [
        "train wide.npy --hidden 20000 -o large",
        "train wide.npy --model visible -o large",
        "train wide.npy --model dbm --hidden 100,20000,20000 -o large",
        "train x=wide.npy y=wide.npy --model gated --factors 20000 -o large",
        "train wide.npy --hidden 10 --chains 100000 -o large",
        "sample model -n 100000 -o rows.npy",
        "evaluate model wide.npy --method ais --chains 100000",
    ],
)
def test_work_that_cannot_fit(line, command):
    np.save("wide.npy", np.eye(20, 10_000, dtype=np.uint8))
    command("train wide.npy --hidden 2 --epochs 0 --no-monitor -o model")
    refused(line, "there is room for", preexec_fn=cap)


def test_ratings_take_room_only_where_they_are_given(command):
    Path("ratings.csv").write_text("user,item,rating\n" + "".join(f"u{k},i{k},{k % 5}\n" for k in range(17_000)))
    # As dense floats they would take 1.2 GB.
    command("train ratings.csv --hidden 2 --epochs 1 -o model", preexec_fn=cap)
    refused("complete model ratings.csv -o filled.csv", "too many to fill at once", preexec_fn=cap)
    refused("train ratings.csv --hidden 2 --hidden-units binary -o other", "there is room for", preexec_fn=cap)
