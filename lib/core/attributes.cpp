#include <sstream>

#include <tendril/error.hpp>

#include "base/fail.hpp"
#include "base/pool.hpp"
#include "core/owned_attributes.hpp"

namespace tendril::detail {

void throw_wrong_attributes() {
  fail<ValueError>("dispatch: the call's attributes are not of the type that its primitive reads");
}

void OwnedAttributes::copy(backend::Attributes attributes) {
  void* block = take_block(attributes.type_->size);
  try {
    attributes.type_->copy(block, attributes.value_);
  } catch (...) {
    give_block(block, size_class_of(attributes.type_->size));
    throw;
  }
  view_.type_ = attributes.type_;
  view_.value_ = block;
}

void OwnedAttributes::destroy() noexcept {
  void* block = const_cast<void*>(view_.value_);
  view_.type_->destroy(block);
  give_block(block, size_class_of(view_.type_->size));
}

}  // namespace tendril::detail

namespace tendril::backend {

std::size_t Attributes::hash() const { return type_ == nullptr ? 0 : type_->hash(value_); }

std::string Attributes::to_string() const {
  std::ostringstream stream;
  stream.imbue(std::locale::classic());
  if (type_ != nullptr) {
    type_->print(stream << std::boolalpha, value_);
  }
  return std::move(stream).str();
}

bool Attributes::operator==(const Attributes& other) const {
  if (type_ == nullptr || other.type_ == nullptr) {
    return type_ == other.type_;
  }
  return *type_->id == *other.type_->id && type_->equal(value_, other.value_);
}

}  // namespace tendril::backend
