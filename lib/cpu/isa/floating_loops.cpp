#include "cpu/isa/loops.hpp"

namespace tendril::detail::cpu::isa {

extern constexpr LoopTable kFloat32Loops = loop_table<float>(formula::All{});
extern constexpr LoopTable kFloat64Loops = loop_table<double>(formula::All{});
extern constexpr LoopTable kBFloat16Loops = bfloat16_loop_table(
    formula::List<formula::Add, formula::Subtract, formula::Multiply, formula::Divide,
                  formula::Maximum, formula::Minimum, formula::Square, formula::Relu>());

}  // namespace tendril::detail::cpu::isa
