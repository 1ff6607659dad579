#pragma once

#include <limits>

#include "scalar/builder.hpp"

namespace tendril::detail::scalar {

/// How often a loop with a test is assumed to run.
inline constexpr double kLikelySteps = 256;

/// How often the body of a region is likely to run.
double runs_of(const Region& region);

/// How the values in a loop differ from one iteration to the next.
class Variation {
 public:
  /// The step of an index that is not regular, and of all data that varies.
  static constexpr std::int64_t kIrregular = std::numeric_limits<std::int64_t>::min();

  explicit Variation(const Code& code) : code_(code), steps_(code.instructions.size()) {}

  /// Forgets the loop before. Returns the bytes of the widest value that varies, or 0 if the loop
  /// cannot run in lanes.
  int follow(const Region& loop);
  void forget();

  std::int64_t step_of(Ref ref) const { return ref == kNone ? 0 : steps_[ref]; }
  bool varies(Ref ref) const { return step_of(ref) != 0; }

 private:
  /// Returns whether that is news.
  bool set(Ref ref, std::int64_t step);
  void visit(Ref ref);
  void visit(const Region& region);

  const Code& code_;
  std::vector<std::int64_t> steps_;
  Refs varying_;
  int widest_ = 0;
  bool is_possible_ = true;
};

/// How a region runs, unless it is inside a loop that has lanes.
struct LaneChoice {
  int lanes = 1;
  /// For all iterations, where one addition of the processor takes 1.
  double time = 0;
};

/// For each region. Of independent loops that are nested, the one whose lanes save most gets them.
std::vector<LaneChoice> choose_lanes(const Code& code, const Target& target);

}  // namespace tendril::detail::scalar
