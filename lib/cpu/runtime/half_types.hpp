#pragma once

// The bits of half-precision numbers, as types that kernels can be chosen by.

#include <concepts>
#include <cstdint>

namespace tendril::detail::cpu {

enum class Float16 : std::uint16_t {};
enum class BFloat16 : std::uint16_t {};

template <class T>
concept Half = std::same_as<T, Float16> || std::same_as<T, BFloat16>;

}  // namespace tendril::detail::cpu
