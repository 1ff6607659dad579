#pragma once

// What .safetensors and .npz have in common: named arrays, and text.

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include <tendril/io/file.hpp>
#include <tendril/tensor.hpp>

#include "io/input_file.hpp"
#include "io/replacement.hpp"
#include "io/stored_array.hpp"

namespace tendril::io::detail {

/// An open file. An entry of a kind that is not supported throws only when it is asked for, so a
/// partial load can pass over it.
class Archive {
 public:
  virtual ~Archive() = default;

  /// The names of the entries, which all differ.
  virtual const std::vector<std::string>& names() const = 0;
  virtual const Metadata& metadata() const = 0;

  virtual StoredArray describe(std::size_t entry) = 0;
  virtual Tensor read(std::size_t entry) = 0;
};

std::unique_ptr<Archive> open_safetensors(InputFile file, bool memory_map);
std::unique_ptr<Archive> open_npz(const InputFile& file);

/// A tensor that is not a tracer, under a name in UTF-8.
struct NamedArray {
  std::string name;
  Tensor array;
};

void write_safetensors(Replacement& file, std::vector<NamedArray> arrays, const Metadata& metadata);
void write_npz(Replacement& file, std::vector<NamedArray> arrays, const Metadata& metadata,
               bool compress);

}  // namespace tendril::io::detail
