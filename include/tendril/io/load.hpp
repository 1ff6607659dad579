#pragma once

// Every function throws FileError for a file that is missing, damaged or not supported.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <tendril/io/file.hpp>
#include <tendril/io/naming.hpp>
#include <tendril/io/restore.hpp>
#include <tendril/tensor.hpp>

namespace tendril::io {

struct LoadOptions {
  /// Leaves the elements of a .safetensors or .npy file where they are, to be read on first use.
  /// The file must then not be truncated or written in place while its tensors live.
  bool memory_map = false;
};

struct LoadIntoOptions {
  /// Tensors that the file lacks keep their values.
  bool allow_missing = false;
  /// Names that the tree lacks are skipped.
  bool allow_extra = false;
  /// Tensors are converted to the dtypes of those that they replace. Floating point may round;
  /// any other change of a value is an error.
  bool convert_dtypes = false;
  Rename rename = {};
  /// As in LoadOptions.
  bool memory_map = false;
  /// By default the one that `save` was given, or else Tendril's. It must be given where a file
  /// that says `format=pt`, and that Tendril did not save, could be read both ways.
  std::optional<Layout> layout = {};
  /// A layer's settings, such as a dropout rate, and const fields may differ from the file's, and
  /// keep their values.
  bool keep_settings = false;
};

/// What a partial load left out, sorted.
struct LoadReport {
  /// The paths of the tensors, and of the elements of containers, that the file lacks.
  std::vector<std::string> missing;
  /// The names, as the file spells them, that the tree lacks.
  std::vector<std::string> extra;
};

namespace detail {

/// Leaves in `inventory.parts` those that are to change, with the file's values and sorted by name.
LoadReport load_parts(const FilePath& path, Inventory& inventory, const LoadIntoOptions& options);

}  // namespace detail

/// The tensor of a .npy file, on the CPU.
Tensor load_npy(const FilePath& path, const LoadOptions& options = {});

/// The tensors of a .safetensors or .npz file by name, on the CPU. Here and below, the path may
/// also be the index of a sharded checkpoint. An entry whose dtype is not supported is an undefined
/// tensor, unless there is no other kind.
std::map<std::string, Tensor> load(const FilePath& path, const LoadOptions& options = {});

/// The metadata of a .safetensors or .npz file, without the mark that `save` adds. No tensor is
/// read.
Metadata load_metadata(const FilePath& path);

/// Replaces the tensors of a tree, or of several in a `std::tie`, by those of the same names in a
/// .safetensors or .npz file, each on the device of the one it replaces. Numbers, strings and
/// static tensors are restored where the file has them. Variables keep their cells, and one without
/// a value takes the file's, unless it is a parameter that a layer was made without. Throws one
/// TreeError that lists every name that is missing, extra, of another shape or dtype, or a layer's
/// setting with another value. After any exception the tree is unchanged.
template <class T>
LoadReport load_into(const FilePath& path, T&& tensors, const LoadIntoOptions& options = {}) {
  static_assert(std::is_lvalue_reference_v<T> || detail::kIsTie<std::remove_cv_t<T>>,
                "io::load_into: this would load into a temporary. Pass a variable, or std::tie");
  constexpr std::string_view kOp = "io::load_into";
  detail::Inventory inventory = detail::inventory_of<detail::Purpose::kLoading>(kOp, tensors);
  LoadReport report = detail::load_parts(path, inventory, options);
  detail::Restorer<tree::detail::WalkOf<detail::Restored, T>> restorer(kOp, inventory.parts);
  restorer.plan({}, tensors);
  detail::set_handles(inventory.parts);
  restorer.commit();
  return report;
}

}  // namespace tendril::io
