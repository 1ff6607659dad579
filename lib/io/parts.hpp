#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tendril/io/file.hpp>
#include <tendril/io/parts.hpp>

namespace tendril::io::detail {

/// Throws TreeError if two parts have one name.
void require_distinct_names(std::string_view op, const FilePath& path,
                            const std::vector<Part>& parts);

/// For each part, the position of the first that is a handle to the same tensor, or its own.
std::vector<std::size_t> first_places(const std::vector<Part>& parts);

inline bool is_field(const Part& part) { return part.field.kind != FieldType::kNone; }
inline bool is_handle(const Part& part) { return part.handle.set != nullptr; }

/// A handle or a `Static` that has no tensor. It is not saved, and a file need not have it.
inline bool is_vacant(const Part& part) {
  return !is_field(part) && !part.tensor.defined() && (is_handle(part) || part.treatment.is_static);
}

/// Whether PyTorch keeps its axes in another order.
inline bool is_weight(const Part& part) {
  return part.treatment.role == Role::kWeight || part.treatment.role == Role::kMatrix;
}

inline bool is_layer_parameter(const Part& part) {
  return part.treatment.role == Role::kParameter || is_weight(part);
}

/// A path with one more step.
inline std::string joined(const std::string& path, std::string_view step) {
  return path + (path.empty() ? "" : ".") + std::string(step);
}

/// Whether `path` is `start`, or goes on from it.
inline bool is_under(std::string_view path, std::string_view start) {
  return path.starts_with(start) && (path.size() == start.size() || path[start.size()] == '.');
}

/// The paths of the members of a layer that PyTorch joins under the name `whole`, in order.
std::vector<std::string> packed_paths(const std::string& layer,
                                      std::span<const LayerMember> members, std::string_view whole);

}  // namespace tendril::io::detail
