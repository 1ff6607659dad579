#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <absl/strings/str_cat.h>

#include "scalar/code.hpp"

namespace tendril::detail::scalar {

/// The type of a dtype's elements in memory.
std::string_view c_type(DType dtype);

/// Prints code without lanes as statements that C and CUDA both read. Each of the two says how it
/// names memory, calls functions and reports a failed check.
class StatementPrinter {
 public:
  StatementPrinter(const StatementPrinter&) = delete;
  StatementPrinter& operator=(const StatementPrinter&) = delete;

 protected:
  explicit StatementPrinter(const Code& code)
      : code_(code), names_(code.instructions.size()), buffers_(code.instructions.size()) {}
  ~StatementPrinter() = default;

  /// The same bits as another type of their width.
  virtual std::string recast(const std::string& value, Type from, Type to) const = 0;
  virtual std::string literal(Type type, std::uint64_t bits) const;
  /// Gives the address its name.
  virtual void print_buffer(Ref ref, const Buffer& buffer) = 0;
  virtual void print_call(Ref ref, const Instruction& it) = 0;
  virtual void print_check(const Instruction& it) = 0;
  virtual void print_region(const Region& region);

  void print(Ref ref);

  template <class... Parts>
  void line(const Parts&... parts) {
    absl::StrAppend(&statements_, indent_, parts..., "\n");
  }

  /// A value as an operand of `type`.
  std::string as(Ref ref, Type type) const;

  /// The casts keep a compiler from warning of the conversions that are meant.
  void define(Ref ref, const std::string& value, bool casts = false);

  const Code& code_;
  std::vector<std::string> names_;
  /// How many names there are.
  int count_ = 0;
  std::string indent_ = "  ";
  std::string statements_;

 private:
  std::string type_name(Ref ref) const;
  void print_advance(Ref ref, const Instruction& it);
  void print_access(Ref ref, const Instruction& it);
  void print_arithmetic(Ref ref, const Instruction& it);

  /// For each value that is an address.
  std::vector<const Buffer*> buffers_;
};

}  // namespace tendril::detail::scalar
