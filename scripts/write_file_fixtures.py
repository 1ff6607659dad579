"""Has NumPy, ml_dtypes and safetensors write the files in tests/io/fixtures.

It needs the packages in tests/io/exchange/requirements.txt. It leaves alone the fixtures named
fields_v* and release_*, which a release of Tendril wrote and which must never change.
"""

import io
import pickle
import warnings
import zipfile
from pathlib import Path
from typing import Any
from unittest import mock

import ml_dtypes
import numpy as np
import safetensors.numpy
from numpy.typing import DTypeLike, NDArray

FOLDER = Path(__file__).resolve().parent.parent / "tests/io/fixtures"
DTYPES = [
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "bfloat16", "float32", "float64"),
]


def counting(dtype: DTypeLike, *shape: int) -> NDArray[Any]:
    """0, 1, 2... in row-major order."""
    return np.arange(int(np.prod(shape))).reshape(shape).astype(dtype)


def write_npy() -> None:
    arrays = {
        "float32": counting("<f4", 2, 3),
        "bfloat16": counting(ml_dtypes.bfloat16, 2, 3),
        "void2": counting(ml_dtypes.bfloat16, 2, 3).view("V2"),
        "scalar": np.float64(2.5),
        "empty": np.zeros((2, 0, 3), np.int16),
        "fortran": np.asfortranarray(counting("<i4", 2, 3, 4)),
        "big_endian_fortran": np.asfortranarray(counting(">f8", 2, 3, 4)),
        "odd_bools": np.array([0, 1, 2, 128, 255], np.uint8).view(bool),
        "axes_64": counting("u1", *[1] * 63, 2),
        "object": np.array([{}, None]),
        "complex": counting("c8", 2),
        "structured": np.zeros(2, [("x", "f4"), ("y", "i4")]),
        "strings": np.array(["one", "two"]),
    }
    for name, array in arrays.items():
        np.save(FOLDER / f"{name}.npy", array)
    for major in (2, 3):
        with (FOLDER / f"version_{major}.npy").open("wb") as file:
            np.lib.format.write_array(file, counting("<f4", 2, 3), version=(major, 0))
    with (FOLDER / "appended.npy").open("wb") as file:
        np.save(file, counting("<f4", 2, 3))
        np.save(file, counting("<i8", 5))


def write_npz(every_dtype: dict[str, Any]) -> None:
    np.savez(FOLDER / "stored.npz", **every_dtype)
    np.savez_compressed(FOLDER / "deflated.npz", **every_dtype)
    # With no room below the limit, even a small archive gets all the zip64 records.
    with mock.patch("zipfile.ZIP64_LIMIT", 0):
        np.savez(FOLDER / "zip64.npz", **every_dtype)
    swapped = {
        name: array.astype(array.dtype.newbyteorder(">"), order="F")
        for name, array in every_dtype.items()
        if name != "bfloat16"
    }
    np.savez_compressed(FOLDER / "big_endian_fortran.npz", **swapped)
    np.savez(FOLDER / "no_arrays.npz")
    np.savez(FOLDER / "numbers.npz", w=counting("f4", 2), step=7, rate=0.25, done=True)
    np.savez(FOLDER / "with_complex.npz", w=counting("f4", 2), z=counting("c8", 2))
    np.savez(FOLDER / "unsupported.npz", w=counting("f4", 2), z=np.array(["one"]))

    # A header beyond 64 KiB, as a writer that aligns to large pages would pad it.
    header = io.BytesIO()
    with mock.patch("numpy.lib._format_impl.ARRAY_ALIGN", 1 << 17), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        np.save(header, counting("<f4", 2, 3))
    write_zip("long_header.npz", "a.npy", header.getvalue())
    write_zip("torch_layout.zip", "archive/data.pkl", pickle.dumps({}, protocol=2))


def write_zip(name: str, member: str, content: bytes) -> None:
    with zipfile.ZipFile(FOLDER / name, "w") as archive:
        archive.writestr(zipfile.ZipInfo(member), content, zipfile.ZIP_DEFLATED)


def write_safetensors(every_dtype: dict[str, Any]) -> None:
    edges = {"scalar": np.array(2.5), "empty": np.zeros((2, 0), np.float32)}
    metadata = {"note": 'caf\u00e9 "x"\n'}
    safetensors.numpy.save_file(every_dtype | edges, FOLDER / "dtypes.safetensors", metadata)
    mixed = {"w": counting("f4", 2), "z": counting("c8", 2)}
    safetensors.numpy.save_file(mixed, FOLDER / "with_complex.safetensors")
    mixed["z"] = np.zeros(2, ml_dtypes.float8_e4m3fn)
    safetensors.numpy.save_file(mixed, FOLDER / "unsupported.safetensors")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    samples = {name: counting(name, 2, 3) for name in DTYPES}
    write_npy()
    write_npz(samples)
    write_safetensors(samples)
    for protocol in (2, 4):
        (FOLDER / f"protocol_{protocol}.pickle").write_bytes(pickle.dumps({"w": [1.0]}, protocol))
