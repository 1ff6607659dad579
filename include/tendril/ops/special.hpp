#pragma once

#include <tendril/tensor.hpp>

// Special functions, with SciPy's names and definitions. Integers and bools are converted to the
// default floating dtype, and operands broadcast. Outside its domain a function gives NaN.
namespace tendril {

/// `1 - erf(x)`, and that times `exp(x * x)`.
Tensor erfc(Operand x);
Tensor erfcx(Operand x);

/// The standard normal distribution function, its logarithm and its inverse.
Tensor ndtr(Operand x);
Tensor log_ndtr(Operand x);
Tensor ndtri(Operand p);

/// The derivative of `lgamma`, and derivative number `order` of that. Throws ValueError unless the
/// order is from 0 to 20.
Tensor digamma(Operand x);
Tensor polygamma(Integer order, Operand x);

/// `lgamma(a) + lgamma(b) - lgamma(a + b)`, without cancellation.
Tensor betaln(Operand a, Operand b);

/// The regularised incomplete gamma function, and 1 minus that.
Tensor gammainc(Operand a, Operand x);
Tensor gammaincc(Operand a, Operand x);

/// The regularised incomplete beta function.
Tensor betainc(Operand a, Operand b, Operand x);

/// `x * log(y)` and `x * log1p(y)`, but 0 where `x` is 0 and `y` is not NaN.
Tensor xlogy(Operand x, Operand y);
Tensor xlog1py(Operand x, Operand y);

/// The inverse and the logarithm of `sigmoid`.
Tensor logit(Operand p);
Tensor log_sigmoid(Operand x);

/// The modified Bessel functions of the first kind, and those times `exp(-abs(x))`.
Tensor i0(Operand x);
Tensor i1(Operand x);
Tensor i0e(Operand x);
Tensor i1e(Operand x);

/// `sin(pi x) / (pi x)`, which is 1 at 0.
Tensor sinc(Operand x);

/// The real cube root.
Tensor cbrt(Operand x);

/// `1 / sqrt(x)`.
Tensor rsqrt(Operand x);

}  // namespace tendril
