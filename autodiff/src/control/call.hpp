#pragma once

#include "executable/executable.hpp"
#include "interpreters/batching.hpp"
#include "program/program.hpp"

// Running a program as one call. Its rules turn it into other programs, which are kept.

namespace tendril::detail {

/// The program's outputs. It runs compiled, also under transforms, unless a recording or a monitor
/// must see each of its steps. An input that nothing else refers to may be overwritten.
Tensors call_program(const ProgramPointer& program, Tensors inputs, Lender* lender = nullptr);

/// `together(inputs.values)`, which is the batching rule of a call whose examples go different
/// ways. A recording also keeps the call itself, so that generated code can run each example on its
/// own.
Tensors call_for_each_example(const backend::Call& call, std::size_t output_count,
                              const Batched& inputs, LeafFunction together);

/// It is made at the first use, and lives as long as `program` does.
const Executable& executable_of(const Program& program);

}  // namespace tendril::detail
