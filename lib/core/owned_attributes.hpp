#pragma once

#include <utility>

#include <tendril/backend/attributes.hpp>

namespace tendril::detail {

/// A copy of a call's attributes, for tapes and programs.
class OwnedAttributes {
 public:
  explicit OwnedAttributes(backend::Attributes attributes) {
    if (attributes.type_ != nullptr) {
      copy(attributes);
    }
  }

  OwnedAttributes(OwnedAttributes&& other) noexcept : view_(std::exchange(other.view_, {})) {}

  OwnedAttributes& operator=(OwnedAttributes&& other) noexcept {
    std::swap(view_, other.view_);
    return *this;
  }

  ~OwnedAttributes() {
    if (view_.type_ != nullptr) {
      destroy();
    }
  }

  backend::Attributes get() const { return view_; }

 private:
  void copy(backend::Attributes attributes);
  void destroy() noexcept;

  backend::Attributes view_;
};

}  // namespace tendril::detail
