#pragma once

#include <string>
#include <string_view>

namespace tendril::detail {

inline constexpr std::string_view kCudaModuleName = "cuda";

/// False where loading the CUDA module is sure to find no GPU. It is much cheaper than trying.
bool may_have_gpus();

/// The first call loads the CUDA module, and registers it if it has a GPU. Gives the reason why
/// there is none, or an empty string.
const std::string& load_cuda_module();

}  // namespace tendril::detail
