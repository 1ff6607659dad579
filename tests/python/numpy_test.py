"""Calls the modules of this folder with NumPy's arrays."""

import gc
import math
import subprocess
import sys
import unittest
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pendulum
import probes
from numpy.testing import assert_allclose, assert_array_equal
from numpy.typing import ArrayLike, NDArray

DTYPES = ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16")


def read_only(array: NDArray[np.float64]) -> NDArray[np.float64]:
    array.flags.writeable = False
    return array


def run_python(program: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run([sys.executable, "-B", "-c", program], capture_output=True, text=True)


def swing(stiffness: float, damping: float, angle: float, steps: int) -> list[float]:
    """The example's pendulum, on Python's numbers."""
    speed, angles = 0.0, []
    for _ in range(steps):
        speed -= 0.01 * (stiffness * math.sin(angle) + damping * speed)
        angle += 0.01 * speed
        angles.append(angle)
    return angles


class Arguments(unittest.TestCase):
    def assert_round_trip(self, array: ArrayLike) -> None:
        result = np.asarray(probes.identity(array))
        self.assertEqual(result.dtype, np.asarray(array).dtype.newbyteorder("="))
        self.assertEqual(result.shape, np.shape(array))
        assert_array_equal(result, array)

    def test_each_dtype_keeps_its_values(self) -> None:
        for dtype in DTYPES:
            with self.subTest(dtype):
                self.assert_round_trip(np.arange(6).reshape(2, 3).astype(dtype))
                self.assert_round_trip(read_only(np.arange(6).astype(dtype)))

    def test_views_of_any_strides_are_read_in_place(self) -> None:
        base = np.arange(24.0).reshape(4, 6)
        views = (base, base.T, base[1:, ::2], base[::-1, ::-2], base[2, 3, ...])
        others = (np.broadcast_to(base[0], (3, 6)), read_only(base[::-1, 1:]))
        for view in views + others:
            with self.subTest(strides=view.strides):
                self.assertEqual(probes.address(view), view.ctypes.data)
                self.assert_round_trip(view)

    def test_unaligned_packed_and_big_endian_arrays_are_copied(self) -> None:
        unaligned = np.frombuffer(bytearray(41), "f8", offset=1)
        packed = np.zeros(5, [("flag", "u1"), ("value", "f8")])["value"]
        for array in (unaligned, packed, np.zeros(5, ">f8")):
            array[:] = range(5)
            self.assert_round_trip(array)
            self.assert_round_trip(read_only(array[::-1]))

    def test_empty_arrays_keep_their_shape(self) -> None:
        self.assert_round_trip(np.zeros((0, 3), "f4"))
        self.assert_round_trip(read_only(np.zeros((2, 0))))

    def test_numbers_become_what_numpy_makes_of_them(self) -> None:
        for number in (True, -(2**62) - 1, 0.1, 1 + 2j, np.float32(0.1), np.uint8(200)):
            self.assert_round_trip(number)
        self.assertRaises(OverflowError, probes.identity, 2**64)

    def test_the_arrays_of_containers_are_read_in_place(self) -> None:
        a, b, c, d = arrays = [np.full(3, float(i)) for i in range(4)]
        found = probes.addresses(([a], {"a": [b]}, c, {1: d}))
        self.assertEqual(found, [array.ctypes.data for array in arrays])

    def test_containers_come_back_as_they_went(self) -> None:
        items, named, nothing, table = probes.nested_identity(([1, 2], {"a": [3]}, None, {7: 4}))
        self.assertEqual([int(x) for x in (*items, *named["a"], table[7])], [1, 2, 3, 4])
        self.assertIsNone(nothing)

    def test_an_argument_is_never_written(self) -> None:
        array = np.zeros(1000)
        assert_array_equal(probes.add_in_place(array), np.ones(1000))
        self.assertFalse(array.any())

    def test_what_outlives_the_call_does_not_see_later_writes(self) -> None:
        array = np.arange(5.0)
        holders = [probes.Holder(array), probes.Holder([array]), probes.Holder(0)]
        holders[2].kept = array
        result = probes.identity(array)
        array[:] = -1
        for kept in (result, *(holder.kept for holder in holders)):
            assert_array_equal(kept, range(5))

    def test_an_array_is_let_go_after_a_call_and_after_an_error(self) -> None:
        for prepare in (np.asarray, read_only):
            array = prepare(np.ones(3))
            watch = weakref.ref(array)
            holder = probes.Holder([array])
            with self.assertRaises(IndexError):
                probes.element(array, 3)
            del array
            gc.collect()
            self.assertIsNone(watch())
            assert_array_equal(holder.kept, [1, 1, 1])

    def test_an_array_of_no_dtype_is_refused_by_name(self) -> None:
        for array in (np.array(["a"]), np.array([None]), np.array(["2020"], "datetime64[Y]")):
            with self.assertRaises(TypeError) as raised:
                probes.identity(array)
            self.assertIn(f"no dtype holds an array of {array.dtype}", str(raised.exception))

    def test_a_masked_array_does_not_lose_its_mask_in_silence(self) -> None:
        masked = np.ma.array([1.0, 2.0], mask=[False, True])
        self.assertRaisesRegex(TypeError, "filled", probes.identity, masked)

    def test_other_objects_are_left_to_other_overloads(self) -> None:
        self.assertEqual(probes.kind(np.ones(2)), "tensor")
        for other in ("text", None, [1.0], np.array(["a"])):
            self.assertEqual(probes.kind(other), "other")
        self.assertRaisesRegex(TypeError, "incompatible function", probes.identity, [1.0])


class Results(unittest.TestCase):
    def test_a_new_tensor_is_not_copied_and_outlives_its_object(self) -> None:
        [result], address = probes.fresh()
        arrays = np.from_dlpack(result), np.asarray(result)
        del result
        gc.collect()
        probes.fresh()
        for array in arrays:
            self.assertEqual(array.ctypes.data, address)
            assert_array_equal(array, range(0, 2000, 2))

    def test_a_write_to_a_result_reaches_no_tensor(self) -> None:
        holder = probes.Holder(np.zeros(3))
        result = holder.kept
        later = probes.Holder(result)
        np.asarray(result)[:] = 1
        assert_array_equal(result, [1, 1, 1])
        assert_array_equal(holder.kept, [0, 0, 0])
        assert_array_equal(later.kept, [0, 0, 0])

    def test_the_options_of_dlpack_are_followed(self) -> None:
        result = probes.identity(np.arange(3.0))

        class Copying:
            def __dlpack__(self, **_: object) -> object:
                return result.__dlpack__(stream=None, max_version=(1, 0), copy=True)

        copy = np.from_dlpack(Copying())
        assert_array_equal(copy, range(3))
        self.assertFalse(np.shares_memory(copy, np.asarray(result)))
        self.assertEqual(result.__dlpack_device__(), (1, 0))
        self.assertRaises(BufferError, result.__dlpack__, dl_device=(2, 0))

    def test_a_result_describes_itself(self) -> None:
        result = probes.identity(np.full((1, 1), 2.5, "f4"))
        self.assertEqual((result.shape, result.dtype, float(result)), ((1, 1), "float32", 2.5))
        self.assertIn("2.5", repr(result))
        self.assertFalse(probes.identity(False))
        self.assertIsNone(probes.undefined())

    def test_one_module_takes_the_results_of_another(self) -> None:
        angles = pendulum.simulate(probes.identity(np.array([9.0, 0.5])), 1.0, 3)
        assert_allclose(probes.identity(angles), swing(9, 0.5, 1, 3))


class Callbacks(unittest.TestCase):
    def test_a_callback_may_reuse_the_array_that_it_returns(self) -> None:
        out = np.zeros(2)
        first, second = probes.call_twice(lambda x: np.add(x, 1, out=out), np.zeros(2))
        assert_array_equal(first, [1, 1])
        assert_array_equal(second, [2, 2])

    def test_a_traced_tensor_is_refused_and_pure_callback_works(self) -> None:
        self.assertRaisesRegex(RuntimeError, "pure_callback", probes.grad_of, np.sin, 1.0)
        assert_allclose(probes.call_under_jit(np.sin, np.ones(2)), [math.sin(2) + 1] * 2)

    def test_a_callbacks_exception_comes_through(self) -> None:
        self.assertRaises(ZeroDivisionError, probes.call_twice, lambda _: 1 / 0, 1.0)


class Errors(unittest.TestCase):
    def test_each_error_becomes_its_python_counterpart(self) -> None:
        self.assertRaisesRegex(ValueError, "matmul", probes.matmul, np.ones((2, 3)), np.ones(2))
        self.assertRaisesRegex(IndexError, "7", probes.element, np.ones(3), 7)
        self.assertRaisesRegex(TypeError, "float64", probes.invert_bits, np.ones(3))
        self.assertRaisesRegex(OSError, "missing.npy", probes.load, "missing.npy")
        self.assertRaises(MemoryError, probes.zeros, 2**55)

    def test_they_do_so_before_any_tensor_has_been_converted(self) -> None:
        self.assertRegex(run_python("import probes; probes.zeros(-1)").stderr, r"\nValueError: ")

    def test_a_modules_own_translator_comes_first(self) -> None:
        self.assertRaises(probes.OwnError, probes.throw_own_error)


class Work(unittest.TestCase):
    def test_the_example_simulates_and_differentiates(self) -> None:
        point, step = np.array([9.81, 0.3, 1.0]), 1e-6
        assert_allclose(pendulum.simulate(point[:2], point[2], 50), swing(9.81, 0.3, 1.0, 50))

        def total(at: NDArray[np.float64]) -> float:
            return sum(swing(at[0], at[1], at[2], 50))

        slopes = [(total(point + d) - total(point - d)) / (2 * step) for d in step * np.eye(3)]
        assert_allclose(np.hstack(pendulum.pull_back(point[:2], 1.0, np.ones(50))), slopes, 1e-6)

    def test_threads_share_a_jitted_function(self) -> None:
        def last_angle(stiffness: float) -> float:
            return float(np.asarray(pendulum.simulate(np.array([stiffness, 0.1]), 1.0, 200))[-1])

        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(last_angle, range(100)))
        assert_allclose(found, [swing(k, 0.1, 1, 200)[-1] for k in range(100)], atol=1e-12)

    def test_solvers_and_layers_work_from_a_module_with_hidden_symbols(self) -> None:
        assert_allclose(probes.decay_slope(0.5), -math.exp(-0.5), 1e-4)
        x = np.random.default_rng(0).normal(size=(32, 2)).astype("f4")
        y = x @ np.array([[2], [-1]], "f4") + 3
        assert_allclose(probes.train(x, y), y, atol=1e-3)

    def test_either_may_be_imported_first(self) -> None:
        work = """
a = numpy.random.default_rng(0).normal(size=(300, 300)) + 30 * numpy.eye(300)
numpy.testing.assert_allclose(probes.matmul(a, a), a @ a, atol=1e-9)
numpy.testing.assert_allclose(probes.solve(a, a[0]), numpy.linalg.solve(a, a[0]), atol=1e-9)
"""
        for imports in ("import numpy, probes", "import probes, numpy"):
            done = run_python(imports + work)
            self.assertEqual((done.returncode, done.stderr), (0, ""))


if __name__ == "__main__":
    unittest.main()
