#pragma once

#include <functional>

namespace tendril::testing {

/// Whether `run` calls an op that adds or multiplies many floating terms. Generated code may take
/// those in another order than a kernel does, and must give the same bits for all others.
bool may_reorder(const std::function<void()>& run);

}  // namespace tendril::testing
