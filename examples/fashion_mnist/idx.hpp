#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>

#include <tendril/core.hpp>

/// A file or folder that does not hold the data that it should.
class DataError : public std::runtime_error {
 public:
  DataError(const std::filesystem::path& path, const std::string& problem)
      : std::runtime_error(path.string() + ": " + problem) {}
};

/// The array in an IDX file, gzipped or not, with the file's shape and element type. Throws
/// DataError if the file is missing, damaged, of another format, or not as long as its header says.
tendril::Tensor read_idx(const std::filesystem::path& path);
