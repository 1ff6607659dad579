#include "base/thread_state.hpp"

#include <bit>

#include <link.h>

#include <tendril/error.hpp>

#include "base/fail.hpp"
#include "base/pool.hpp"

namespace tendril {
namespace detail {
namespace {

constinit thread_local ThreadState own_state{
    .chain = nullptr,
    .blocks = &no_block_cache,
    .overlay = nullptr,
    .pulling_tag = 0,
    .capture_log = nullptr,
    .released_leaves = 0,
    .default_device = {},
    .default_dtype = float32,
    .blocks_retired = false,
};

/// dlopen appends to the list of objects, so all that precede the dynamic linker were there from
/// the start.
bool was_loaded_with_program() {
  for (const link_map* object = _r_debug.r_map;
       object != nullptr && object->l_addr != _r_debug.r_ldbase; object = object->l_next) {
    if (object->l_ld == _DYNAMIC) {
      return true;
    }
  }
  return false;
}

[[gnu::constructor]] void find_thread_state_offset() {
  if (was_loaded_with_program()) {
    thread_state_offset = std::bit_cast<std::intptr_t>(&own_state) -
                          std::bit_cast<std::intptr_t>(__builtin_thread_pointer());
  }
}

}  // namespace

ThreadState* look_up_thread_state() noexcept { return &own_state; }

}  // namespace detail

DType default_dtype() { return detail::thread_state().default_dtype; }

DefaultDtype::DefaultDtype(DType dtype) : previous_(default_dtype()) {
  if (!is_floating(dtype)) {
    detail::fail<DTypeError>("DefaultDtype: the default must be a floating dtype, not ", dtype);
  }
  detail::thread_state().default_dtype = dtype;
}

DefaultDtype::~DefaultDtype() { detail::thread_state().default_dtype = previous_; }

}  // namespace tendril
