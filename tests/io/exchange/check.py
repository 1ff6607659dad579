"""Checks that NumPy, ml_dtypes and safetensors read what Tendril writes.

Usage: check.py PATH_TO_REWRITE_FILE [unittest options]
"""

import json
import os
import subprocess
import sys
import tempfile
import unittest
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import safetensors
import safetensors.numpy

PROGRAM = sys.argv.pop(1)
DTYPES = [*map(np.dtype, "?bhiqBHIQefd"), np.dtype(ml_dtypes.bfloat16)]
FIELDS = {
    "step": "1234567",
    "seed": "18446744073709551615",
    "decay": "0.1",
    "best": "-inf",
    "rate": "3e-07",
    "done": "true",
    "phase": "-3",
    "name": 'caf\u00e9 "1"\n',
    "widths.0": "784",
    "widths.1": "-1",
}


def random_arrays() -> dict[str, Any]:
    """Random bits, so NaNs and subnormals are among them, in every dtype and several shapes."""
    generator = np.random.default_rng(0)
    arrays = {}
    for dtype in DTYPES:
        for shape in [(), (0, 2), (7,), (30, 5, 101)]:
            size = int(np.prod(shape)) * dtype.itemsize
            bits = generator.integers(0, 2 if dtype.kind == "b" else 256, size, np.uint8)
            arrays[f"\u00e9/{dtype}.{len(shape)}"] = bits.view(dtype).reshape(shape)
    return arrays


class Exchange(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def rewrite(self, command: str, *names: str) -> Path:
        subprocess.run([PROGRAM, command, *(self.folder / name for name in names)], check=True)
        return self.folder / names[-1]

    def assert_same(self, found: Mapping[str, Any], expected: Mapping[str, Any]) -> None:
        self.assertEqual(sorted(found), sorted(expected))
        for name, array in expected.items():
            # NumPy knows bfloat16 only as two opaque bytes.
            is_opaque = found[name].dtype == np.dtype("V2")
            dtype = ml_dtypes.bfloat16 if is_opaque else found[name].dtype
            self.assertEqual((dtype, found[name].shape), (array.dtype, array.shape), name)
            self.assertTrue(found[name].tobytes() == array.tobytes(), name)

    def test_npy_files_are_those_that_numpy_writes(self) -> None:
        for name, array in random_arrays().items():
            np.save(self.folder / "rows.npy", array)
            np.save(self.folder / "columns.npy", array.copy(order="F"))
            written = self.rewrite("array", "columns.npy", "out.npy")
            self.assert_same({name: np.load(written)}, {name: array})
            self.assertTrue(written.read_bytes() == (self.folder / "rows.npy").read_bytes(), name)

    def test_numpy_reads_npz_files(self) -> None:
        arrays = random_arrays()
        safetensors.numpy.save_file(arrays, self.folder / "in.safetensors")
        for command, method in ("archive", zipfile.ZIP_STORED), ("deflated", zipfile.ZIP_DEFLATED):
            with np.load(self.rewrite(command, "in.safetensors", "out.npz")) as found:
                self.assert_same(found, arrays)
                self.assertIn(method, {member.compress_type for member in found.zip.infolist()})

    def test_safetensors_reads_safetensors_files(self) -> None:
        arrays = random_arrays()
        np.savez_compressed(self.folder / "in.npz", **arrays)
        written = self.rewrite("archive", "in.npz", "out.safetensors")
        self.assert_same(safetensors.numpy.load_file(written), arrays)

    def test_files_without_tensors_are_valid(self) -> None:
        np.savez(self.folder / "in.npz")
        with np.load(self.rewrite("archive", "in.npz", "out.npz")) as found:
            self.assertEqual(found.files, [])
        written = self.rewrite("archive", "in.npz", "out.safetensors")
        self.assertEqual(safetensors.numpy.load_file(written), {})

    def test_fields_have_the_documented_layout(self) -> None:
        expected = {f"tendril.field.{name}": text for name, text in FIELDS.items()}
        expected["tendril.version"] = "1"
        with safetensors.safe_open(self.rewrite("checkpoint", "out.safetensors"), "np") as file:
            self.assertEqual(file.metadata(), expected | {"tendril.layout": "tendril"})
            self.assertEqual(file.keys(), ["w"])
        with np.load(self.rewrite("checkpoint", "out.npz")) as file:
            self.assertEqual(json.loads(file["__tendril_metadata__"].tobytes()), expected)
            self.assertEqual(file["w"].tolist(), [1.5, -2])

    @unittest.skipUnless(os.environ.get("TENDRIL_LARGE_FILES"), "needs 9 GB of disk and of memory")
    def test_npz_files_pass_the_limits_of_plain_zip(self) -> None:
        arrays = {str(number): np.array(number) for number in range(70_000)}
        size = 2**32 + 5
        np.savez(self.folder / "in.npz", **arrays, _big=np.broadcast_to(np.uint8(7), size), z=3)
        with np.load(self.rewrite("archive", "in.npz", "out.npz")) as found:
            self.assertEqual((len(found.files), found["69999"], found["z"]), (70_002, 69_999, 3))
            big = found["_big"]
            self.assertEqual((big.size, big.min(), big.max()), (size, 7, 7))


if __name__ == "__main__":
    unittest.main()
