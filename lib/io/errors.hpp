#pragma once

// Code that meets a fault throws a FileError with the cause alone. Its callers put the member, the
// file and the op in front.

#include <string>
#include <string_view>

#include <tendril/error.hpp>
#include <tendril/io/file.hpp>

#include "base/fail.hpp"

namespace tendril::io::detail {

using tendril::detail::concatenate;
using tendril::detail::fail;

/// An array that is sound, but has a dtype that no tensor can have.
class UnsupportedEntry : public FileError {
 public:
  using FileError::FileError;
};

/// Text from a file, made fit for a message: in quotes, abridged, and with odd bytes escaped.
std::string quote(std::string_view text);

/// Throws a FileError for `errno`, as in "cannot open it: Permission denied".
[[noreturn]] void fail_with_errno(std::string_view action);

/// The start of a message about a file.
std::string about(std::string_view op, const FilePath& path);

template <class Action>
auto in_file(std::string_view op, const FilePath& path, const Action& action) {
  try {
    if (path.string().find('\0') != std::string::npos) {
      fail<FileError>("a path cannot hold a null character");
    }
    return action();
  } catch (const FileError& error) {
    throw FileError(about(op, path) + error.what());
  }
}

template <class Action>
auto in_entry(std::string_view name, const Action& action) {
  try {
    return action();
  } catch (const FileError& error) {
    throw FileError("entry " + quote(name) + ": " + error.what());
  }
}

}  // namespace tendril::io::detail
