#pragma once

// What the layers and other types tell files about themselves.

#include <string_view>

namespace tendril::io::detail {

/// What a member of a layer is to a file.
enum class Role {
  kState,        ///< Saved and restored, as any member of a user's struct is.
  kParameter,    ///< The layer may be made without it, and is then not given it.
  kWeight,       ///< A parameter [window..., in, out], which PyTorch keeps as [out, in, window...].
  kSetting,      ///< Part of the layer's design, so a file must agree with it.
  kMode,         ///< How the layer is being used at present, which is not saved.
  kSequence,     ///< PyTorch numbers its elements with no name before them.
  kNotInTorch,   ///< PyTorch's layer has nothing like it.
  kOnlyInTorch,  ///< An entry of PyTorch's layer that this one has no use for.
  kUnlikeTorch,  ///< PyTorch's differs in more than its name and the order of its axes.
};

/// A layer lists these in its array `tendril_members`. A member that is not there is a `kState`.
struct LayerMember {
  std::string_view name;
  Role role;
  /// What PyTorch calls it, if that is something else.
  std::string_view torch_name = {};
};

/// Specialised, with `value(const T&)`, for static data that is saved as a number or a string. It
/// is restored if a `T` can be made from that, and otherwise a file must agree with it.
template <class T>
struct AsField {};

}  // namespace tendril::io::detail
