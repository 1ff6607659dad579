#include "base/module_file.hpp"

#include <filesystem>

#include <dlfcn.h>

namespace tendril::detail {

std::string locate_module(const char* file_name) {
  static constexpr char kInThisObject = 0;
  if (Dl_info self{}; dladdr(&kInThisObject, &self) != 0) {
    const auto beside = std::filesystem::path(self.dli_fname).replace_filename(file_name);
    if (std::error_code ignored; beside.is_absolute() && std::filesystem::exists(beside, ignored)) {
      return beside;
    }
  }
  return file_name;
}

}  // namespace tendril::detail
