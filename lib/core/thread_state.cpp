#include "core/thread_state.hpp"

#include <tendril/error.hpp>

#include "core/fail.hpp"
#include "core/pool.hpp"

namespace tendril {

[[gnu::tls_model("initial-exec")]] constinit thread_local detail::ThreadState detail::thread_state{
    .chain = nullptr,
    .blocks = &no_block_cache,
    .overlay = nullptr,
    .pulling_tag = 0,
    .default_dtype = float32,
    .blocks_retired = false,
};

DType default_dtype() { return detail::thread_state.default_dtype; }

DefaultDtype::DefaultDtype(DType dtype) : previous_(default_dtype()) {
  if (!is_floating(dtype)) {
    detail::fail<DTypeError>("DefaultDtype: the default must be a floating dtype, not ", dtype);
  }
  detail::thread_state.default_dtype = dtype;
}

DefaultDtype::~DefaultDtype() { detail::thread_state.default_dtype = previous_; }

}  // namespace tendril
