#include "cpu/isa/loops.hpp"

namespace tendril::detail::cpu::isa {

extern constexpr LoopTable kFloat32Loops = loop_table<float>(formula::All{});
extern constexpr LoopTable kFloat64Loops = loop_table<double>(formula::All{});

}  // namespace tendril::detail::cpu::isa
