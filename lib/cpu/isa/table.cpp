#include "cpu/kernel_table.hpp"

namespace tendril::detail::cpu::isa {

constexpr LoopTable kNoLoops{};

// The one symbol that an instruction set exports. The build gives its name.
extern "C" constinit const KernelTable TENDRIL_ISA_TABLE{
    .name = TENDRIL_ISA_NAME,
    .loops = {&kNoLoops, &kNoLoops, &kNoLoops, &kNoLoops, &kNoLoops, &kNoLoops, &kNoLoops,
              &kNoLoops, &kNoLoops, &kNoLoops, &kNoLoops, &kNoLoops, &kNoLoops},
};

}  // namespace tendril::detail::cpu::isa
