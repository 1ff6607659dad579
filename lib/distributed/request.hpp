#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <tendril/dtype.hpp>

namespace tendril::detail::dist {

enum class Pattern : std::uint8_t { sum, mean, broadcast, gather };

/// All of a collective but its tensors.
struct Request {
  struct Leaf {
    std::string path;
    DType result_dtype;
  };

  /// The member of World that was called, for messages.
  std::string_view op;
  /// What the ranks must agree on, such as "broadcast from rank 1".
  std::string name;
  Pattern pattern = Pattern::sum;
  int root = 0;
  /// One for each tensor.
  std::vector<Leaf> leaves{};
  /// A summary's lines for the parts of the tree that are not sent.
  std::string unsent{};
};

}  // namespace tendril::detail::dist
