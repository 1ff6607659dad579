#include "core/census.hpp"

#include <cstddef>

#include <tendril/tree/unlisted.hpp>

#include "core/address_watch.hpp"

namespace tendril {

std::size_t tree::detail::count_released_leaves(void (*destroy)(void*), void* object) {
  using tendril::detail::thread_state;
  const tendril::detail::Observation observation;
  const std::size_t before = thread_state().released_leaves;
  destroy(object);
  return thread_state().released_leaves - before;
}

}  // namespace tendril
