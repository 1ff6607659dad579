#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tendril::testing {

/// A fresh directory, removed with its content at the end.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  std::string operator/(std::string_view name) const;

  /// Returns the file's path.
  std::string write(std::string_view name, std::string_view content) const;

  /// The names in it, sorted.
  std::vector<std::string> list() const;

 private:
  std::string path_;
};

}  // namespace tendril::testing
