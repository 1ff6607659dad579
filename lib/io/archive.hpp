#pragma once

// What .safetensors and .npz have in common: named arrays, and text.

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include <tendril/io/file.hpp>
#include <tendril/io/naming.hpp>
#include <tendril/tensor.hpp>

#include "io/input_file.hpp"
#include "io/replacement.hpp"
#include "io/stored_array.hpp"

namespace tendril::io::detail {

/// An open file. An entry of a kind that is not supported throws UnsupportedEntry only when it is
/// asked for, so the others can be loaded.
class Archive {
 public:
  virtual ~Archive() = default;

  /// The names of the entries, which all differ.
  virtual const std::vector<std::string>& names() const = 0;
  virtual const Metadata& metadata() const = 0;

  /// Whether it says that it is PyTorch's, and Tendril did not save it.
  virtual bool may_have_torch_layout() const;

  virtual StoredArray describe(std::size_t entry) = 0;
  virtual Tensor read(std::size_t entry) = 0;

  /// Lets `consume` read the elements as they are stored. It must read them all.
  virtual void stream(std::size_t entry, ConsumeBytes consume) = 0;
};

/// Goes by the file's content. It may be the index of a sharded checkpoint.
std::unique_ptr<Archive> open_archive(const std::string& path, bool memory_map);

std::unique_ptr<Archive> open_safetensors(InputFile file, bool memory_map);
std::unique_ptr<Archive> open_npz(const InputFile& file);

// These put the entry's name before the cause of an error.
StoredArray describe_entry(Archive& archive, std::size_t entry);
Tensor read_entry(Archive& archive, std::size_t entry);

/// A tensor that is not a tracer, under a name in UTF-8.
struct NamedArray {
  std::string name;
  Tensor array;
};

// These add the mark to the metadata.
void write_safetensors(Replacement& file, std::vector<NamedArray> arrays, const Metadata& metadata,
                       Layout layout);
void write_npz(Replacement& file, std::vector<NamedArray> arrays, const Metadata& metadata,
               Layout layout, bool compress);

}  // namespace tendril::io::detail
