#pragma once

#include <optional>
#include <span>

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include "scalar/code.hpp"

namespace tendril::detail::scalar {

/// What the passes know of whatever will run the code.
struct Target {
  /// Whether `fma` may be used.
  bool fuses_fma;
  /// Whether a formula of reals stays a call. All others are expanded.
  bool (*calls)(std::size_t formula);
  /// The bytes of all lanes of a value, or 0 if there are no lanes.
  int vector_bytes = 0;
  /// The bytes that the processor computes at once, and the time to start an instruction, where one
  /// addition of its own takes 1.
  int hardware_bytes = 16;
  int overhead = 0;
  bool has_threads = false;
};

/// Writes code. It folds constants, reuses what it has computed before, and puts each instruction
/// outside all loops that it does not depend on. None of that changes a bit of any result, apart
/// from what `is_structural` allows.
class Builder {
 public:
  explicit Builder(const Target& target);

  const Target& target() const { return target_; }
  const Instruction& operator[](Ref ref) const { return code_[ref]; }
  std::size_t size() const { return code_.instructions.size(); }
  std::vector<Buffer>& buffers() { return code_.buffers; }

  /// Operands with one lane are given as many as the others have.
  Ref emit(Instruction instruction);

  Ref constant(Type type, std::uint64_t bits);
  Ref real(Type type, double value);
  Ref structural_zero(Type type);
  std::optional<std::uint64_t> bits_of(Ref ref) const;

  Ref apply(Op op, Type type, Ref a, Ref b = kNone, Ref c = kNone);
  Ref with_constant(Op op, Type type, Ref a, std::uint64_t bits);
  Ref negative(Type type, Ref a);
  Ref shift_right_signed(Type type, Ref a, Ref count);
  Ref convert(Type to, Type from, Ref a);
  Ref splat(Ref a, int lanes);

  // Masks may have either width.
  Ref compare(Op op, Type type, Ref a, Ref b);
  Ref mask_like(Type type, Ref mask);
  Ref combine_masks(Op op, Ref a, Ref b);
  Ref inverted(Ref mask);
  Ref select(Type type, Ref mask, Ref a, Ref b);

  /// `select`, where `a` is computed only if it is needed.
  Ref select_rarely(Ref mask, absl::FunctionRef<Ref()> a, Ref b);

  Ref address_of(const Buffer& buffer);
  Ref advance(Ref a, Ref b, std::int64_t scale);
  void check(Ref mask, Ref subject, std::int64_t failure);

  /// Begins a region whose carries have their `first` values. The result lasts until the next call.
  Region& open(Region region);
  Region& innermost() { return code_.regions[open_.back()]; }

  /// Clears `allows_lanes` in all open regions.
  void forbid_lanes();

  /// Ends the innermost, and gives the result of each carry.
  Refs close(std::span<const Ref> next);

  /// Whether a value may be used here, and how many regions enclose it.
  bool is_visible(Ref ref) const;
  int depth_of(Ref ref) const { return depths_[homes_[ref]]; }

  Code finish() && { return std::move(code_); }

 private:
  struct Hash {
    std::size_t operator()(const Instruction& instruction) const;
  };

  Ref append(const Instruction& instruction, std::int32_t region);
  Ref variable_like(Ref ref, std::int32_t region);
  Ref merged(const Instruction& instruction);

  // These give kNone if they know nothing shorter.
  Ref folded(const Instruction& instruction);
  Ref without_structural_zeros(const Instruction& instruction);
  Ref simplified_real(const Instruction& instruction, std::uint64_t right);
  Ref simplified_integer(const Instruction& instruction, std::uint64_t right);
  Ref simplified(const Instruction& instruction);

  Target target_;
  Code code_;
  absl::flat_hash_map<Instruction, Ref, Hash> known_;
  /// The region of each instruction, the depth of each region, and the regions that are open.
  std::vector<std::int32_t> homes_;
  std::vector<int> depths_{0};
  std::vector<std::int32_t> open_{0};
  Ref last_store_ = kNone;
};

/// The variable of each carry.
Refs variables_of(const Region& region);

std::vector<Carry> carries_from(std::span<const Ref> firsts);

}  // namespace tendril::detail::scalar
