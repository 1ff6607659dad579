#pragma once

// What the layers and other types tell files about themselves.

#include <string_view>

namespace tendril::io::detail {

/// What a member of a layer is to a file.
enum class Role {
  kState,        ///< Saved and restored, as any member of a user's struct is.
  kParameter,    ///< The layer may be made without it, and is then not given it.
  kWeight,       ///< A parameter [window..., in, out], which PyTorch keeps as [out, in, window...].
  kMatrix,       ///< The same with no window. More axes make it a stack, which PyTorch has not.
  kSetting,      ///< Part of the layer's design, so a file must agree with it.
  kMode,         ///< How the layer is being used at present, which is not saved.
  kSequence,     ///< PyTorch numbers its elements with no name before them.
  kNotInTorch,   ///< PyTorch's layer has nothing like it.
  kOnlyInTorch,  ///< An int64 count in PyTorch's layer that this one has no use for.
  kPacked,       ///< PyTorch joins it, along the outputs, with the others of the same `torch_name`.
  kNumbered,     ///< In a stack of layers, PyTorch puts the layer's number after the `torch_name`.
  kSecondBias,   ///< Zeros if the layer has none. It takes a file's, if that is `like` the first.
};

/// A layer lists these in its array `tendril_members`. A member that is not there is a `kState`.
/// A member may be listed several times, for several names that PyTorch has for it. The first
/// entry that applies is the one to be saved.
struct LayerMember {
  /// The name of a member, or a dotted path into one.
  std::string_view name;
  Role role;
  /// What PyTorch calls it, if that is something else.
  std::string_view torch_name = {};
  /// The member whose shape, dtype and device it has.
  std::string_view like = {};
};

/// Specialised, with `value(const T&)`, for static data that is saved as a number or a string. It
/// is restored if a `T` can be made from that, and otherwise a file must agree with it.
template <class T>
struct AsField {};

}  // namespace tendril::io::detail
