#include "io/files.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "support/catch.hpp"
#include "support/fixtures.hpp"

namespace tendril::testing {

std::string fixture(std::string_view name) { return test_file("io/fixtures/" + std::string(name)); }

std::string content_of(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  REQUIRE(file.is_open());
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

void check_counts(const Tensor& tensor, DType dtype, const Shape& shape) {
  CHECK(tensor.dtype() == dtype);
  REQUIRE(tensor.shape() == shape);
  std::vector<double> expected(tensor.size());
  for (std::size_t i = 0; i < expected.size(); ++i) {
    expected[i] = dtype == bool_ && i > 0 ? 1 : static_cast<double>(i);
  }
  CHECK(tensor.to_vector<double>() == expected);
}

Folder::Folder() : path_(std::filesystem::temp_directory_path() / "tendril-XXXXXX") {
  REQUIRE(::mkdtemp(path_.data()) != nullptr);
}

Folder::~Folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string Folder::operator/(std::string_view name) const {
  return path_ + '/' + std::string(name);
}

std::string Folder::write(std::string_view name, std::string_view content) const {
  // Some file systems flush a file that is truncated and written again, which is slow.
  std::filesystem::remove(*this / name);
  std::ofstream(*this / name, std::ios::binary) << content;
  return *this / name;
}

std::vector<std::string> Folder::list() const {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(path_)) {
    names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace tendril::testing
