#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string_view>

#include "program/program.hpp"

// What the passes need to know about a step.

namespace tendril::detail {

using PrimitiveSet = std::set<const backend::Primitive*>;

/// Up to this many bytes, holding a value for longer than it is needed does no harm.
inline constexpr std::int64_t kSmallBytes = 16 << 10;

/// Throws ShapeError if the size overflows.
std::int64_t size_of(const backend::Spec& spec);
std::int64_t bytes_of(const backend::Spec& spec);

/// The bytes of all outputs, where a huge one counts as a terabyte so that sums do not overflow.
std::int64_t output_bytes(const Program& program, const Program::Step& step);

/// Whether its result is another look at its input, as a rule.
inline bool is_view(const backend::Primitive& primitive) {
  return primitive.kind == PrimitiveKind::view || primitive.kind == PrimitiveKind::pairing ||
         primitive.kind == PrimitiveKind::broadcast;
}

/// The number of an elementwise primitive's formula.
std::optional<std::size_t> formula_of(const backend::Primitive& primitive);

/// Whether it is a formula or a conversion on the CPU. Such a step broadcasts its inputs to the
/// spec of its output, even where they would not give that shape themselves.
bool is_fusible(const Program& program, const Program::Step& step);

}  // namespace tendril::detail
