#pragma once

// The table of ops. A row says what an op computes and nothing about how it is run, so every
// transform, instruction set and device is tested by the same rows. A new op needs only its row, in
// the op_rows_<family>.cpp of its family.

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <tendril/core.hpp>

#include "support/exact.hpp"

namespace tendril::testing {

using Tensors = std::vector<Tensor>;
using Exacts = std::vector<Exact>;

/// Every row has this one type, so that each transform is instantiated once for all of them.
using Op = std::function<Tensor(const Tensors&)>;

/// One shape for each argument.
using Shapes = std::vector<Shape>;

inline constexpr std::array kAllDTypes{bool_,  int8,   int16,   int32,    int64,   uint8,  uint16,
                                       uint32, uint64, float16, bfloat16, float32, float64};

/// Where an argument's elements are drawn from.
struct Argument {
  /// The bounds of the magnitude.
  double low = 0;
  double high = 4;
  bool either_sign = true;
  /// In place of the dtype under test.
  std::optional<DType> dtype{};
};

inline constexpr Argument kAnywhere{};
inline constexpr Argument kNonzero{.low = 0.5};
inline constexpr Argument kPositive{.low = 0.5, .either_sign = false};
inline constexpr Argument kMask{.dtype = bool_};

/// Valid indices, negative ones too, for an axis of `size`.
constexpr Argument indices_into(double size) { return {.high = size - 1, .dtype = int64}; }

constexpr bool is_any(DType /*dtype*/) { return true; }
constexpr bool is_numeric(DType dtype) { return dtype != bool_; }
constexpr bool is_bits(DType dtype) { return !is_floating(dtype); }

constexpr DType same_dtype(DType dtype) { return dtype; }
constexpr DType floating(DType dtype) { return is_floating(dtype) ? dtype : float32; }

template <DType Result>
constexpr DType always(DType /*dtype*/) {
  return Result;
}

struct RowTraits {
  /// One for each argument; the missing ones are `kAnywhere`.
  std::vector<Argument> from{};
  /// The op must refuse the other dtypes.
  bool (*takes)(DType) = is_any;
  DType (*gives)(DType) = same_dtype;
  /// For an op whose terms can cancel, their size: errors are measured against at least this.
  Real scale = 0;
  bool data_dependent_shape = false;
  double ulps = 4;
};

struct OpRow {
  std::string name;
  Op op;
  std::function<Exact(const Exacts&)> reference;
  /// The calls to try, among them one with an empty argument where the op allows it.
  std::vector<Shapes> calls;
  RowTraits traits{};
  /// The function of an op that `unary` or `binary` describes, which ignores a second argument if
  /// it has none. tests/cpu holds the formula of the same name to it, within `traits.ulps`.
  std::function<Real(Real, Real)> function{};
};

/// Plain function pointers spare the compiler a `std::function` for each lambda.
OpRow row(std::string name, Tensor (*op)(const Tensors&), Exact (*reference)(const Exacts&),
          std::vector<Shapes> calls, RowTraits traits = {});

std::vector<OpRow> elementwise_rows();
std::vector<OpRow> math_rows();
std::vector<OpRow> special_rows();
std::vector<OpRow> reduction_rows();
std::vector<OpRow> layout_rows();
std::vector<OpRow> linalg_rows();
std::vector<OpRow> creation_rows();
std::vector<OpRow> update_rows();
std::vector<OpRow> network_rows();
std::vector<OpRow> array_rows();
std::vector<OpRow> attention_rows();

const std::vector<OpRow>& op_table();

/// One call of a row in one dtype.
struct Sample {
  const OpRow& row;
  const Shapes& shapes;
  DType dtype;

  /// CPU tensors that depend on nothing but the sample and the seed.
  Tensors arguments(std::uint64_t seed = 0) const;

  Exact expected(const Tensors& arguments) const;
  DType result_dtype() const { return row.traits.gives(dtype); }
  std::string description() const;
};

}  // namespace tendril::testing
