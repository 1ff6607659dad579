#pragma once

#include <string>
#include <string_view>

#include "io/descriptor.hpp"

namespace tendril::io::detail {

/// A temporary file beside `target` that takes its place, in one step, on `commit`. Without a
/// commit it is removed. The old file is never written to, so what is mapped from it stays valid.
class Replacement {
 public:
  explicit Replacement(const std::string& target);
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement();

  void append(std::string_view bytes);

  /// For a library that writes the file itself, in place of `append`.
  const std::string& temporary_path() const { return temporary_; }

  void commit();

 private:
  std::string target_;
  std::string directory_;
  std::string temporary_;
  Descriptor descriptor_;
};

}  // namespace tendril::io::detail
