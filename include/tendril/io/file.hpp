#pragma once

#include <map>
#include <string>
#include <string_view>
#include <type_traits>

#include <tendril/error.hpp>

namespace tendril {

/// A file that cannot be read or written, or whose content is damaged or not supported.
class FileError : public Error {
 public:
  using Error::Error;
};

}  // namespace tendril

namespace tendril::io {

/// The name of a file: any string, or a `std::filesystem::path`.
class FilePath {
 public:
  /// Throws ValueError for a null pointer.
  FilePath(const char* text);

  template <class Text>
    requires std::is_class_v<Text> && std::is_convertible_v<const Text&, std::string_view>
  FilePath(const Text& text) : text_(std::string_view(text)) {}

  // A template, so that no program has to compile <filesystem> for it.
  template <class Path>
    requires requires(const Path& path) { std::string_view(path.native()); }
  FilePath(const Path& path) : text_(path.native()) {}

  const std::string& string() const noexcept { return text_; }

 private:
  std::string text_;
};

/// The text that a .safetensors or .npz file holds beside its tensors, in UTF-8.
using Metadata = std::map<std::string, std::string>;

}  // namespace tendril::io
