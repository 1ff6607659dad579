#include "support/folder.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "support/catch.hpp"

namespace tendril::testing {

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
