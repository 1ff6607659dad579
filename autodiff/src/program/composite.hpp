#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <ostream>

#include "lowering/step.hpp"
#include "program/program.hpp"

// A composite primitive is one whose attributes hold programs, such as a loop. The passes ask it
// what they would otherwise read from its fields.

namespace tendril::detail {

class Translator;

/// The fields of a Primitive that a call inherits from the programs inside it.
struct Traits {
  Traits& operator|=(const Traits& other);

  bool has_effects = false;
  bool reverse_has_effects = false;
  bool runs_user_code = false;
  bool selects = false;
  /// Whether it has float32 values that are no constants, whatever it is given. See Note
  /// [Constants].
  bool has_float32_data = false;
};

/// What passes from the inputs of a step to its outputs.
enum class Flow : std::uint8_t { batch, derivative };

/// A computation that is only repeated for a derivative skips its effects.
enum class Effects : std::uint8_t { keep, skip };

/// Any of them may be null.
struct CompositeRules {
  Traits (*traits)(backend::Attributes attributes) = nullptr;
  /// Which outputs `flow` may reach from the marked inputs. They arrive marked as if each depended
  /// on every input.
  void (*dependents)(backend::Attributes attributes, const Marks& inputs, Flow flow,
                     Marks& outputs) = nullptr;
  /// The same call, in which outputs that are not `wanted` may be anything.
  OwnedAttributes (*pruned)(backend::Attributes attributes, const Marks& wanted,
                            Effects effects) = nullptr;
  /// Adds the call to the translator's graph, and gives its outputs.
  std::vector<lowering::Node*> (*lower)(Translator& translator, backend::Attributes attributes,
                                        const std::vector<lowering::Node*>& inputs) = nullptr;
};

/// For a composite that appears only after every pass that would ask.
inline constexpr CompositeRules kNoRules{};

Traits traits_of(const backend::Primitive& primitive, backend::Attributes attributes);
Traits traits_of(const Program::Step& step);

/// Requires a program that no longer changes.
Traits traits_of(const Program& program);

/// For each output, whether `flow` may reach it from the marked inputs.
Marks dependents(const Program& program, const Marks& inputs, Flow flow);

/// The attributes of a primitive that shares one immutable `T`, which has a `to_string`.
template <class T>
struct Sharing {
  struct Pointer {
    bool operator==(const Pointer&) const = default;
    std::size_t hash() const { return std::hash<const T*>()(get.get()); }

    friend std::ostream& operator<<(std::ostream& stream, const Pointer& pointer) {
      return stream << pointer.get->to_string();
    }

    std::shared_ptr<const T> get;
  };

  bool operator==(const Sharing&) const = default;

  Pointer of;
};

template <class T>
Sharing<T> sharing(T value) {
  return {{std::make_shared<const T>(std::move(value))}};
}

template <class T>
const std::shared_ptr<const T>& shared_in(backend::Attributes attributes) {
  return attributes.as<Sharing<T>>().of.get;
}

}  // namespace tendril::detail
