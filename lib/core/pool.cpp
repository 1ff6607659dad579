#include "core/pool.hpp"

#include <new>

namespace tendril::detail {

Scratch::Scratch(std::size_t bytes) : memory_(::operator new(bytes, std::align_val_t{64})) {}
Scratch::~Scratch() { ::operator delete(memory_, std::align_val_t{64}); }

}  // namespace tendril::detail
