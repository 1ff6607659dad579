#include "core/census.hpp"

#include <cstddef>

#include <tendril/tree/unlisted.hpp>

namespace tendril {
namespace {

thread_local std::size_t released = 0;

}  // namespace

constinit std::atomic<int> detail::censuses_under_way = 0;

void detail::count_in_census() noexcept { ++released; }

std::size_t tree::detail::count_released_leaves(void (*destroy)(void*), void* object) {
  const std::size_t before = released;
  ++tendril::detail::censuses_under_way;
  destroy(object);
  --tendril::detail::censuses_under_way;
  return released - before;
}

}  // namespace tendril
