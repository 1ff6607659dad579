#pragma once

#include <utility>

#include <tendril/backend/attributes.hpp>

namespace tendril::detail {

/// A copy of a call's attributes, for tapes and programs.
class OwnedAttributes {
 public:
  OwnedAttributes() = default;

  explicit OwnedAttributes(backend::Attributes attributes) {
    if (attributes.type_ != nullptr) {
      copy(attributes);
    }
  }

  OwnedAttributes(const OwnedAttributes& other) : OwnedAttributes(other.view_) {}
  OwnedAttributes(OwnedAttributes&& other) noexcept : view_(std::exchange(other.view_, {})) {}

  OwnedAttributes& operator=(OwnedAttributes other) noexcept {
    std::swap(view_, other.view_);
    return *this;
  }

  ~OwnedAttributes() {
    if (view_.type_ != nullptr) {
      destroy();
    }
  }

  backend::Attributes get() const { return view_; }

  /// For code that cannot call `Attributes::as`. Both are null if there are no attributes.
  static const std::type_info* type_of(backend::Attributes attributes) {
    return attributes.type_ == nullptr ? nullptr : attributes.type_->id;
  }
  static const void* address_of(backend::Attributes attributes) { return attributes.value_; }

 private:
  void copy(backend::Attributes attributes);
  void destroy() noexcept;

  backend::Attributes view_;
};

}  // namespace tendril::detail
