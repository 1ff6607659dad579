#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <tendril/tensor.hpp>

namespace tendril::testing {

/// The path of a file in fixtures/, which scripts/write_file_fixtures.py describes.
std::string fixture(std::string_view name);

std::string content_of(const std::string& path);

/// Checks that a tensor holds 0, 1, 2... in row-major order, as most fixtures do.
void check_counts(const Tensor& tensor, DType dtype, const Shape& shape);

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
