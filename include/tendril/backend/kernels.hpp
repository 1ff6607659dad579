#pragma once

#include <string_view>

#include <tendril/backend/primitive.hpp>

namespace tendril::backend {

/// Whether a kernel can compute a call.
using Accepts = bool (*)(const Call& call);

/// The one of `primitives()` that is called `name`. Throws ValueError if there is none.
const Primitive& find_primitive(std::string_view name);

/// Gives `op` a kernel on "cpu" or on the devices of a module such as "cuda", for the whole
/// process. The calls that it `accepts`, by default all, go to it before any other kernel, and are
/// counted under "module::op". Its outputs never share memory with its inputs. Throws DeviceError
/// for an unknown module, and ValueError for a null kernel or an op that runs none, as a view.
void register_kernel(std::string_view module, const Primitive& op, Kernel kernel,
                     Accepts accepts = nullptr);

inline void register_kernel(std::string_view module, std::string_view op, Kernel kernel,
                            Accepts accepts = nullptr) {
  register_kernel(module, find_primitive(op), kernel, accepts);
}

/// Removes the kernels that were registered for `op` on a module, if there are any.
void unregister_kernels(std::string_view module, const Primitive& op);

inline void unregister_kernels(std::string_view module, std::string_view op) {
  unregister_kernels(module, find_primitive(op));
}

}  // namespace tendril::backend
