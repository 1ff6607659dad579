#pragma once

#include <exception>
#include <optional>

#include "program/program.hpp"

// Note [Optimism]. To track structural zeros costs time, and changes a derivative only where it
// would otherwise be NaN. So a derivative that can be computed again is first computed without
// tracking, and again with it only if it then holds a NaN.
//
// Eagerly, that is the backward pass of a tape. Under jit it is the whole program: an optimistic
// recording passes each such derivative through a check, which throws NanFound, and jit then runs a
// careful recording of the same function in its place.
//
// The two ways agree in all bits but the signs of zeros, so on the CPU both end by dropping those.
// A derivative that is itself being differentiated is always tracked.

namespace tendril::detail {

struct NanFound : std::exception {};

enum class Outlook { optimistic, careful };

/// Gives the recording of jit that is under way its outlook, until the end of the scope.
class OutlookScope {
 public:
  /// `has_checks` is set if the recording gets one.
  OutlookScope(Outlook outlook, bool& has_checks);
  OutlookScope(const OutlookScope&) = delete;
  OutlookScope& operator=(const OutlookScope&) = delete;
  ~OutlookScope();

  /// Whether a derivative may go into the recording under way with a check, and untracked.
  static bool is_optimistic();

  /// Tells that recording of a check.
  static void note_check();

 private:
  Outlook outlook_;
  bool& has_checks_;
  OutlookScope* outer_;
};

/// The same derivatives with +0 for each -0, and through a check if they are optimistic. Undefined
/// ones stay so.
Tensors finished(Outlook outlook, Tensors derivatives);

/// The same for derivatives that can be read. Returns false if one holds a NaN.
bool finish_if_free_of_nan(Tensors& derivatives);

/// That of a step that `finished` has recorded, and nothing for any other.
std::optional<Outlook> outlook_of(const Program::Step& step);

/// Whether no effect can have taken place when a check of the program fails.
bool can_start_again(const Program& program);

/// Which derivatives a pass starts from: those of the caller, or unit vectors, whose zeros are
/// structural.
enum class Seeds { given, unit };

}  // namespace tendril::detail
