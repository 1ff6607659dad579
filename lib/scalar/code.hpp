#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <tendril/dtype.hpp>

#include "formulas/all.hpp"

// The scalar IR: numbers that are each assigned once, loads and stores, and nested loops and
// branches. Machine code, the portable interpreter, exported C and CUDA are all made from it.

namespace tendril::detail::scalar {

/// A value is a pattern of bits, which an instruction may read as any type of the same width.
/// Integers have no sign of their own. A mask is an integer whose bits are all 0 or all 1.
enum class Type : std::uint8_t {
  i32,
  i64,
  f32,
  f64,
  index,  ///< A counter or an address. It never has lanes.
  byte,   ///< A bool in memory, which is a mask once it is loaded.
};

constexpr int width_of(Type type) {
  return type == Type::byte ? 1 : type == Type::i32 || type == Type::f32 ? 4 : 8;
}

constexpr bool is_real(Type type) { return type == Type::f32 || type == Type::f64; }

constexpr Type integer_like(Type type) { return width_of(type) == 4 ? Type::i32 : Type::i64; }

constexpr std::uint64_t all_bits(Type type) {
  return ~std::uint64_t{0} >> (64 - 8 * width_of(type));
}

constexpr std::uint64_t sign_bit(Type type) { return std::uint64_t{1} << (8 * width_of(type) - 1); }

constexpr double real_value(Type type, std::uint64_t bits) {
  return type == Type::f32 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                           : std::bit_cast<double>(bits);
}

constexpr bool has_type(DType dtype) {
  return dtype == bool_ || (itemsize(dtype) >= 4 && !is_complex(dtype));
}

/// Only code for a GPU has these. Its loads and stores convert them, and its values are f32.
constexpr bool is_half(DType dtype) { return dtype == float16 || dtype == bfloat16; }

/// The type of the elements of a dtype that `has_type` or `is_half`.
constexpr Type type_of(DType dtype) {
  if (is_floating(dtype)) {
    return dtype == float64 ? Type::f64 : Type::f32;
  }
  return dtype == bool_ ? Type::byte : itemsize(dtype) == 4 ? Type::i32 : Type::i64;
}

/// The number of an instruction, and of its value.
using Ref = std::int32_t;
using Refs = std::vector<Ref>;
inline constexpr Ref kNone = -1;

/// `a`, `b` and `c` are the operands.
enum class Op : std::uint8_t {
  constant,      ///< The bits of `immediate` in each lane.
  lane_numbers,  ///< 0, 1, 2 and so on.
  buffer,        ///< The address of buffer number `immediate`.
  variable,      ///< A counter, a carry or a result. Its region assigns it.

  add,
  subtract,
  multiply,
  divide,  ///< Integers are signed and truncate, and must neither overflow nor divide by zero.
  divide_unsigned,
  fma,
  sqrt,
  floor,
  round,    ///< Halves go to the even neighbour.
  larger,   ///< a > b ? a : b, of reals.
  smaller,  ///< a < b ? a : b, of reals.
  bit_and,
  bit_or,
  bit_xor,
  shift_left,   ///< By less than the width.
  shift_right,  ///< The same, and it brings in zeros.
  equal,
  less,        ///< Integers are signed.
  less_equal,  ///< Of reals.
  select,      ///< a ? b : c, where the mask is as wide as the others.
  /// Between the two reals, the two integers (as signed), an index and an i64, or an i32 and an
  /// f32; or from f64 to i64. A real must be in the integer's range.
  convert,

  call,        ///< Function number `immediate` of `a`, or of `a` and `b`.
  splat,       ///< `a` in each lane.
  lanes_from,  ///< The lanes of `a` from number `immediate` on.
  advance,     ///< The index a + b * immediate. Without `a` that is 0, and without `b` it is 1.
  /// The address `a` as a new value. Loads are merged and moved like arithmetic, so those that must
  /// see earlier stores go through this.
  pin,
  /// Lane i is at the address `a + immediate + i * stride`, plus lane i of `b` if there is one.
  load,
  store,   ///< Writes `c` there.
  check,   ///< Ends the run with failure `immediate` if the mask `a` is set. `b` is its subject.
  region,  ///< Runs region number `immediate`.
};

/// Whether the first two operands may change places.
constexpr bool commutes(Op op) {
  return op == Op::add || op == Op::multiply || op == Op::fma || op == Op::equal ||
         (op >= Op::bit_and && op <= Op::bit_xor);
}

/// A function that `call` names is a formula, C's fmod, or the rounding of an f32 to a half type.
inline constexpr std::size_t kFmod = formula::kCount;
inline constexpr std::size_t kRoundToFloat16 = kFmod + 1;
inline constexpr std::size_t kRoundToBFloat16 = kFmod + 2;

struct Instruction {
  bool operator==(const Instruction&) const = default;

  int bytes() const { return lanes * width_of(type); }

  Op op;
  Type type;
  /// The type of the operands of a comparison or conversion, or of the memory of a load or store.
  Type from = type;
  /// For the constant 0: whatever it is multiplied by, it adds nothing. See Note [Structural
  /// zeros].
  bool is_structural = false;
  /// How many iterations of a loop it computes at once.
  std::int32_t lanes = 1;
  std::array<Ref, 3> in{kNone, kNone, kNone};
  std::int64_t immediate = 0;
  std::int64_t stride = 0;
};

/// `variable` is `first` in the first iteration and then the last one's `next`. `result` is its
/// value after the region.
struct Carry {
  Ref first;
  Ref variable = kNone;
  Ref next = kNone;
  Ref result = kNone;
};

struct Region {
  enum class Kind : std::uint8_t {
    counted,   ///< It runs `count` times, at least once.
    repeated,  ///< It runs while its first carry, a mask, is set in any lane.
    branch,    ///< It runs once if the mask `condition` is set in any lane.
  };

  Kind kind = Kind::counted;
  std::int64_t count = 1;
  /// Counts from 0.
  Ref counter = kNone;
  Ref condition = kNone;
  bool is_rare = false;
  /// Whether the iterations may run in any order. Each carry then starts from the identity of the
  /// formula `combine`, and gathers terms of `dtype` with it.
  bool is_independent = false;
  std::size_t combine = 0;
  DType dtype = float32;
  /// False if it would be wrong for an iteration to store while it waits for others in its vector.
  bool allows_lanes = true;
  /// If it is not 0, threads share the iterations, and each takes at least so many.
  std::int64_t grain = 0;
  std::vector<Carry> carries{};
  Refs body{};
};

struct Buffer {
  enum class Role : std::uint8_t { input, output, constant, work };

  std::int64_t bytes() const { return size * itemsize(dtype); }

  Role role;
  DType dtype;
  std::int64_t size;
  /// Its number among the inputs or outputs, or its offset in the working memory.
  std::int64_t position = 0;
  /// The elements of a constant.
  const std::byte* data = nullptr;
};

struct Code {
  const Instruction& operator[](Ref ref) const { return instructions[ref]; }
  const Region& region_of(const Instruction& instruction) const {
    return regions[instruction.immediate];
  }

  /// One line for each instruction.
  std::string to_string() const;

  std::vector<Instruction> instructions;
  /// The first is the whole function.
  std::vector<Region> regions;
  std::vector<Buffer> buffers;
  std::int64_t work_bytes = 0;
};

}  // namespace tendril::detail::scalar
