#include <array>
#include <cstdint>

#include "cpu/isa/loops.hpp"

namespace tendril::detail::cpu::isa {

/// In the order of DType.
extern constexpr std::array<LoopTable, 9> kIntegerLoops = {
    loop_table<bool>(formula::All{}),          loop_table<std::int8_t>(formula::All{}),
    loop_table<std::int16_t>(formula::All{}),  loop_table<std::int32_t>(formula::All{}),
    loop_table<std::int64_t>(formula::All{}),  loop_table<std::uint8_t>(formula::All{}),
    loop_table<std::uint16_t>(formula::All{}), loop_table<std::uint32_t>(formula::All{}),
    loop_table<std::uint64_t>(formula::All{}),
};

}  // namespace tendril::detail::cpu::isa
