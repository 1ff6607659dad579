"""Calls the modules of this folder with the arrays of PyTorch and JAX."""

import itertools
import unittest

import fit
import jax
import jax.numpy as jnp
import numpy as np
import probes
import torch
from numpy.testing import assert_array_equal
from numpy_test import run_python

# Each library's threads, BLAS and oneDNN start before the next library is imported, and all run
# again at the end.
WORK = {
    "probes": """
import probes
for a in (A, A.astype("f4")):
    close(probes.matmul(a, a), A @ A)
    close(probes.solve(a, a[0]), numpy.linalg.solve(A, A[0]))
""",
    "torch": """
import torch
for a in (torch.tensor(A), torch.tensor(A).float()):
    close(a @ a, A @ A)
    close(torch.linalg.solve(a, a[0]), numpy.linalg.solve(A, A[0]))
close(torch.conv2d(torch.ones(8, 4, 32, 32), torch.ones(4, 4, 3, 3)), 36)
""",
    "jax": """
import jax.numpy as jnp
close(jnp.array(A) @ jnp.array(A), A @ A)
close(jnp.linalg.solve(jnp.array(A), jnp.array(A[0])), numpy.linalg.solve(A, A[0]))
""",
}
PRELUDE = """
import numpy
A = numpy.random.default_rng(0).normal(size=(600, 600)) / 50 + numpy.eye(600)
def close(found, expected):
    numpy.testing.assert_allclose(numpy.asarray(found), expected, atol=1e-4)
"""


class PyTorch(unittest.TestCase):
    def test_tensors_are_read_in_place_and_come_back_equal(self) -> None:
        for dtype in (torch.bool, torch.int16, torch.bfloat16, torch.float32, torch.complex128):
            base = torch.arange(24).reshape(4, 6).to(dtype)
            for view in (base, base.T, base[1:, ::2], base[0].expand(3, 6), base[1, 2]):
                self.assertEqual(probes.address(view), view.data_ptr())
                result = torch.from_dlpack(probes.identity(view))
                torch.testing.assert_close(result, view, rtol=0, atol=0)

    def test_a_result_is_not_copied(self) -> None:
        [result], address = probes.fresh()
        self.assertEqual(torch.from_dlpack(result).data_ptr(), address)

    def test_a_pending_conjugation_or_negation_is_applied(self) -> None:
        conjugate = torch.tensor([1 + 2j, 3 - 4j]).conj()
        assert_array_equal(probes.identity(conjugate), [1 - 2j, 3 + 4j])
        assert_array_equal(probes.identity(conjugate.imag), [-2, 4])

    def test_a_gradient_is_not_dropped_in_silence(self) -> None:
        tracked = torch.ones(2, requires_grad=True)
        self.assertRaisesRegex(BufferError, "detach", probes.identity, tracked)

    def test_numpy_is_refused_bfloat16(self) -> None:
        result = probes.identity(torch.ones(2, dtype=torch.bfloat16))
        self.assertRaisesRegex(TypeError, "bfloat16", np.asarray, result)

    def test_the_examples_function_passes_gradcheck_and_fits(self) -> None:
        parameters = torch.tensor([9.81, 0.3], dtype=torch.float64, requires_grad=True)
        start = torch.tensor(1.0, dtype=torch.float64, requires_grad=True)
        self.assertTrue(torch.autograd.gradcheck(fit.Simulate.apply, (parameters, start)))
        observed = fit.Simulate.apply(parameters, start).detach()
        found = fit.fit(start.detach(), observed)
        torch.testing.assert_close(found, parameters.detach(), rtol=0, atol=1e-3)


class Jax(unittest.TestCase):
    def test_arrays_are_read_in_place_and_come_back_equal(self) -> None:
        for dtype in (jnp.bool_, jnp.int32, jnp.bfloat16, jnp.float32, jnp.complex64):
            array = jnp.arange(24).reshape(4, 6).astype(dtype)
            self.assertEqual(probes.address(array), array.unsafe_buffer_pointer())
            result = jnp.from_dlpack(probes.identity(array))
            self.assertEqual(result.dtype, array.dtype)
            assert_array_equal(result, array)

    def test_a_result_of_any_size_can_be_imported(self) -> None:
        for shape in ((), (0,), (1,), (3, 5), (100_000,)):
            result = probes.add_in_place(jnp.zeros(shape))
            assert_array_equal(jnp.from_dlpack(result), np.ones(shape, "f4"), strict=True)

    def test_a_tracer_is_refused_and_pure_callback_works(self) -> None:
        x = jnp.zeros(3)
        self.assertRaisesRegex(Exception, "[Tt]race", jax.jit(probes.add_in_place), x)
        call = jax.jit(lambda y: jax.pure_callback(probes.add_in_place, x, y))
        assert_array_equal(call(x), [1, 1, 1])


class ImportOrder(unittest.TestCase):
    def test_every_order_works(self) -> None:
        for order in itertools.permutations(WORK):
            with self.subTest(order):
                done = run_python(PRELUDE + "".join(WORK[name] for name in order * 2))
                self.assertEqual(done.returncode, 0, done.stderr)


if __name__ == "__main__":
    unittest.main()
