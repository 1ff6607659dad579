#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "io/descriptor.hpp"

namespace tendril::io::detail {

/// A regular file, open for reading. A save to its path meanwhile does not change what is read.
class InputFile {
 public:
  explicit InputFile(const std::string& path);

  std::uint64_t size() const { return size_; }

  /// Throws FileError unless all the bytes are there.
  void read(std::uint64_t offset, void* to, std::size_t bytes) const;

  /// At most `bytes`, and fewer at the end of the file.
  std::string read_up_to(std::uint64_t offset, std::size_t bytes) const;

  /// The whole file in memory, which stays mapped for as long as a copy of the pointer lives.
  const std::shared_ptr<const void>& mapping();

  Descriptor duplicate() const;

 private:
  Descriptor descriptor_;
  std::uint64_t size_ = 0;
  std::shared_ptr<const void> mapping_;
};

}  // namespace tendril::io::detail
