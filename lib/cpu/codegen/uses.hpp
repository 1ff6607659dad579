#pragma once

#include <cstdint>
#include <vector>

#include <absl/container/inlined_vector.h>

#include "scalar/code.hpp"

namespace tendril::detail::cpu {

/// When each value is read. The time goes up by one at each instruction, and at the end of each
/// region. A value from outside a region counts as read at its end too, so that the same values are
/// alive at both its ends.
class Uses {
 public:
  explicit Uses(const scalar::Code& code);

  /// The first time from `now` on at which the value is read, or kNever.
  std::int32_t next(scalar::Ref ref, std::int32_t now) const;

  /// Requires a value that is read.
  std::int32_t last(scalar::Ref ref) const { return times_[ref].back(); }

  /// The values from outside that a region reads.
  const scalar::Refs& outside(std::int64_t region) const { return outside_[region]; }

  static constexpr std::int32_t kNever = INT32_MAX;

 private:
  void visit(std::int64_t number);

  const scalar::Code& code_;
  std::int32_t now_ = 0;
  std::vector<std::int32_t> births_;
  std::vector<absl::InlinedVector<std::int32_t, 4>> times_;
  std::vector<scalar::Refs> outside_;
};

}  // namespace tendril::detail::cpu
