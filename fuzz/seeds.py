"""Fills fuzz/corpus with a first input of each kind. The first byte of each is its place in its target's list."""

import io
import wave
from collections.abc import Callable
from pathlib import Path

import numpy as np
import safetensors.numpy
from scipy import sparse

HERE = Path(__file__).parent
RELEASED = HERE.parent / "python/tests/released/1"


def saved(save: Callable[..., None], *values: object) -> bytes:
    save(out := io.BytesIO(), *values)
    return out.getvalue()


def sound(out: io.BytesIO) -> None:
    with wave.open(out, "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(range(250)) * 4)


def header(model: Path) -> bytes:
    with safetensors.safe_open(model, "numpy") as file:
        return file.metadata()["harmonium"].encode()


def plain() -> bytes:
    shapes = {"weights": (2, 1), "visible_bias": (2,), "hidden_bias": (1,)}
    return safetensors.numpy.save({name: np.zeros(shape, np.float32) for name, shape in shapes.items()})


models = sorted(RELEASED.glob("*.safetensors"))
eye = np.eye(3)
SEEDS = {
    "text": [
        (0, b'Title\n\nid;size;kind;ok\na;1,5 kg;"x; y";yes\nb;(2,5) kg;z;no\nc;NA;z;no\nTotal;;;\n'),
        (0, b"user,item,rating\nu,a,3\nv,b,4.5\n"),
        (1, b"0\t1\n1\t0\n"),
        (2, b"# a b\n1 -1\n-1 1\n"),
        (3, b"moon rocket\nrocket fuel\n"),
        (4, b"0 1:2 4:1\n1,2 qid:3 2:5 # note\n"),
        (5, b">a/3-6\nACDE\n>b\nAX-E*\n"),
        (6, b">a\nACDE\n>b\nAcC-E\n>ss_pred\nHHHH\n"),
        (7, b"# STOCKHOLM 1.0\na AC.DE\nb ACkD-\n#=GC RF xx.xx\n//\n"),
        (8, b"CLUSTAL W\n\na AC 2\nb A- 1\n  *\n\na DE\nb DE\n"),
        (9, b"@relation r\n@attribute x real\n@attribute 'c d' {p,'q r'}\n@data\n1.5,p\n?,'q r'\n{0 2}\n"),
    ],
    "arrays": [
        *((0, saved(np.save, each)) for each in (eye, eye.astype("u1") * 9, np.asfortranarray(eye[1:], ">f2"))),
        (1, bytes([0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0, 2, 0, 0, 0, 1, 0, 9, 200, 7])),
        (2, saved(np.savez, eye)),
        *((2, saved(sparse.save_npz, kind(eye), False)) for kind in (sparse.csr_array, sparse.coo_array)),
        (3, saved(sound)),
    ],
    "model": [*enumerate(map(header, models)), (255, models[0].read_bytes()), (255, plain())],
}
for target, seeds in SEEDS.items():
    (folder := HERE / "corpus" / target).mkdir(parents=True, exist_ok=True)
    for number, (choice, content) in enumerate(seeds):
        (folder / f"seed-{number}").write_bytes(bytes([choice]) + content)
