#pragma once

#include <dlfcn.h>

namespace tendril::detail::gpu {

/// A library that the module can do without. It stays loaded.
class SharedLibrary {
 public:
  explicit SharedLibrary(const char* file) : handle_(dlopen(file, RTLD_NOW | RTLD_LOCAL)) {}

  /// Null if the library or the function is missing.
  template <class Function>
  Function* find(const char* name) {
    void* address = handle_ != nullptr ? dlsym(handle_, name) : nullptr;
    has_all_ = has_all_ && address != nullptr;
    return reinterpret_cast<Function*>(address);
  }

  /// Whether every function that was asked for is there.
  bool has_all() const { return has_all_; }

 private:
  void* handle_;
  bool has_all_ = true;
};

/// Declares a member that points at the function `name` of the member `library_`.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is the name that is declared.
#define TENDRIL_LOADED(name) decltype(&::name) name = library_.find<decltype(::name)>(#name)

}  // namespace tendril::detail::gpu
