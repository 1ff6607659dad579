#pragma once

// Every save is atomic: the path has its old content until the new one is whole and on the disk.

#include <tendril/io/collect.hpp>
#include <tendril/io/file.hpp>
#include <tendril/io/naming.hpp>
#include <tendril/tensor.hpp>

namespace tendril::io {

struct SaveOptions {
  /// Text to store beside the tensors. Keys that start with "tendril." are Tendril's own.
  Metadata metadata = {};
  /// Deflates the members of a .npz file. It is an error for .safetensors.
  bool compress = false;
  /// Gives the name in the file for each name that would otherwise be written.
  Rename rename = {};
  /// `Layout::torch` writes what PyTorch's `state_dict` would hold for the same layers.
  Layout layout = Layout::tendril;
};

namespace detail {

void save_parts(const FilePath& path, const Inventory& inventory, const SaveOptions& options);

}  // namespace detail

/// Writes one tensor as a .npy file. Throws FileError if it cannot.
void save_npy(const FilePath& path, const Tensor& tensor);

/// Writes a tree's tensors, numbers and strings under their dotted paths, in the format that the
/// path ends in: .safetensors or .npz. Throws TreeError if two paths are the same or a member
/// that TENDRIL_FIELDS does not list would be lost, and FileError if the file cannot be written.
template <class T>
void save(const FilePath& path, const T& tensors, const SaveOptions& options = {}) {
  detail::save_parts(path, detail::inventory_of<detail::Purpose::kSaving>("io::save", tensors),
                     options);
}

}  // namespace tendril::io
