#include "state/leaves.hpp"

namespace tendril::detail {
namespace {

using Outline = tree::detail::Outline<>;

void compare(const Outline& a, std::size_t in_a, const Outline& b, std::size_t in_b,
             std::vector<std::string>& paths) {
  if (a[in_a].count != b[in_b].count || a.repeats(in_a) != b.repeats(in_b) ||
      !a[in_a].data.equals(b[in_b].data) || !a[in_a].key.equals(b[in_b].key)) {
    paths.push_back(a.path(in_a));
    return;
  }
  for (std::size_t i = in_a + 1, j = in_b + 1; i < a[in_a].end; i = a[i].end, j = b[j].end) {
    compare(a, i, b, j, paths);
  }
}

}  // namespace

std::vector<std::string> differences(const tree::Structure& a, const tree::Structure& b) {
  constexpr std::string_view kOp = "tree";
  const Outline first(kOp, a);
  const Outline second(kOp, b);
  std::vector<std::string> paths;
  if (first[0].type == second[0].type) {
    compare(first, 0, second, 0, paths);
  }
  return paths;
}

}  // namespace tendril::detail
