#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <absl/functional/function_ref.h>

#include "io/descriptor.hpp"

namespace tendril::io::detail {

/// A temporary file beside `target` that takes its place, in one step, on `commit`. Without a
/// commit it is removed. The old file is never written to, so what is mapped from it stays valid.
class Replacement {
 public:
  enum class Staging {
    /// The file has no name until it is whole, so it goes with a process that is killed. On a file
    /// system that has no such files, this is `kNamed`.
    kUnnamed,
    /// What a killed process leaves is removed by the next save of the same target.
    kNamed,
  };

  explicit Replacement(const std::string& target, Staging staging = Staging::kUnnamed);
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement();

  std::uint64_t size() const { return size_; }

  void append(std::string_view bytes) { write_at(size_, bytes); }
  void write_at(std::uint64_t offset, std::string_view bytes);

  void commit();

 private:
  /// Gives the file the first temporary name that no save is using. `create` puts the file at a
  /// name, and returns 0 or an `errno`.
  void take_name(absl::FunctionRef<int(const std::string& name)> create);

  std::string target_;
  std::string directory_;
  std::string temporary_;
  Descriptor descriptor_;
  std::uint64_t size_ = 0;
};

}  // namespace tendril::io::detail
