#pragma once

// The kernels that jit generates. Each function needs the stream's GPU to be the current one, and
// does what the member of Module with its name does.

#include <string>

#include "cuda/stream.hpp"

namespace tendril::detail::gpu::generated {

bool can_compile(const Stream& stream);
void* compile(const Stream& stream, const std::string& source);
void launch(Stream& stream, const GeneratedLaunch& launch);

}  // namespace tendril::detail::gpu::generated
