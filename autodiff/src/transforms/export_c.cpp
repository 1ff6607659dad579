#include <utility>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>

#include <tendril/transforms/export_c.hpp>

#include "base/fail.hpp"
#include "base/thread_state.hpp"
#include "executable/translator.hpp"
#include "interpreters/optimism.hpp"
#include "interpreters/recorder.hpp"
#include "io/errors.hpp"
#include "io/replacement.hpp"
#include "lowering/emit.hpp"
#include "scalar/c_printer.hpp"
#include "scalar/loops.hpp"
#include "transforms/c_names.hpp"
#include "transforms/closure.hpp"
#include "transforms/exporting.hpp"

namespace tendril::detail {
namespace {

constexpr TracerKind kExport{
    .transform = "export_c",
    .has_real_value = false,
    .remedy = "branch with cond or where, and loop with scan or while_loop",
};

constinit thread_local bool exporting = false;

/// A tensor that the C function takes or gives.
struct Parameter {
  std::string name;
  backend::Spec spec;
  bool is_result;
};

std::vector<std::string> add_parameters(const FlatTrees& flat, const Specs& specs,
                                        std::set<std::string>& taken,
                                        std::vector<Parameter>& parameters) {
  std::vector<std::string> names;
  for (std::size_t leaf = 0; leaf < specs.size(); ++leaf) {
    const FlatTrees::Tree& tree = tree_of(flat, leaf);
    const bool is_result = tree.argument == FlatTrees::kResult;
    if (!scalar::has_type(specs[leaf].dtype) || specs[leaf].device != tendril::cpu) {
      fail<TransformError>("export_c: ", describe(flat, leaf), " is ", to_string(specs[leaf]),
                           "; it must be on the CPU, and be bool or have 32 or 64 bits");
    }
    const std::string root = is_result ? "result" : concatenate("arg", tree.argument);
    names.push_back(
        fresh_identifier(root + "." + tree.structure.path(leaf - tree.first_leaf), taken));
    parameters.push_back({names.back(), specs[leaf], is_result});
  }
  return names;
}

/// The code points at constants that `graph` owns.
scalar::Code code_of(const Program& program, lowering::Graph& graph) {
  Translator translator(graph, false);
  try {
    lowering::Nodes inputs;
    for (const backend::Spec& spec : program.specs_of(program.inputs)) {
      inputs.push_back(graph.input(spec));
    }
    graph.set_outputs(translator.add(program, inputs));
  } catch (const lowering::Unsupported&) {
    if (translator.refused_op().starts_with("pullback")) {
      fail<TransformError>(
          "export_c: the reverse derivative of a while_loop needs a bound on its "
          "memory; give the loop {.max_steps = n}");
    }
    fail<TransformError>("export_c: the op ", translator.refused_op(),
                         " cannot be exported for these tensors of ", translator.refused_dtype(),
                         "; see docs/export.md for what can");
  }
  try {
    return scalar::arrange_loops(lowering::emit(graph, scalar::c_target()), scalar::c_target())
        .code;
  } catch (const lowering::Unsupported&) {
    fail<TransformError>(
        "export_c: the code would be too long; write long loops with scan, and "
        "keep a batch of vmap apart from other axes of its size");
  }
}

std::string signature_of(std::string_view name, const std::vector<Parameter>& parameters) {
  std::string text = concatenate("int ", name, "(");
  for (const auto& [own, spec, is_result] : parameters) {
    text += concatenate("\n    ", is_result ? "" : "const ", scalar::c_type(spec.dtype), "* ", own,
                        ", /* ", spec.shape, " */");
  }
  return text + "\n    void* work)";
}

std::string header_of(std::string_view name, std::string_view signature, std::int64_t work_bytes) {
  const std::string upper = absl::AsciiStrToUpper(std::string(name));
  return concatenate("/* Written by Tendril's export_c. */\n\n#ifndef TENDRIL_EXPORTED_", name,
                     "\n#define TENDRIL_EXPORTED_", name,
                     "\n\n#include <stdbool.h>\n#include <stdint.h>\n\n#define ", upper,
                     "_WORK_BYTES ", std::max<std::int64_t>(work_bytes, 8), R"(

#ifdef __cplusplus
extern "C" {
#endif

/* Arrays are dense and row-major, and results may lie over arguments. work has )",
                     upper, R"(_WORK_BYTES
   bytes, aligned as malloc aligns them. It returns 0, or 1 with the results unchanged if an index
   was out of range, a loop went past its max_steps or a solver failed. */
)",
                     signature, R"(;

#ifdef __cplusplus
}
#endif

#endif
)");
}

void write_files(const std::filesystem::path& directory, std::string_view name,
                 std::string_view header, std::string_view source) {
  const std::string stem = (directory / name).string();
  io::detail::in_file(kExport.transform, stem + ".c", [&] {
    // If this fails, so does the next line, which says why.
    std::error_code ignored;
    std::filesystem::create_directories(directory, ignored);
    io::detail::Replacement first(stem + ".h");
    io::detail::Replacement second(stem + ".c");
    first.append(header);
    second.append(source);
    first.commit();
    second.commit();
  });
}

}  // namespace

bool is_exporting() { return exporting; }

void export_flat(const std::filesystem::path& directory, std::string_view name,
                 FlatFunction function, const FlatTrees& arguments) {
  check_function_name(name);
  if (thread_state().chain != nullptr) {
    fail<TransformError>("export_c: it is called inside another transform; call it outside");
  }
  const absl::Cleanup restore = [outer = std::exchange(exporting, true)] { exporting = outer; };
  bool has_checks = false;
  const OutlookScope outlook(Outlook::careful, has_checks);
  Guards guards;
  const Specs specs = declared_specs(kExport.transform, arguments);
  const Closure closure(kExport, function, arguments, specs, &guards);
  closure.undo_assignments();
  if (const auto written = closure.written(arguments); !written.empty()) {
    fail<TransformError>("export_c: the function writes to ",
                         describe(*written[0].first, {&arguments}),
                         ", and C would have nowhere to keep it; return the new value instead");
  }
  const auto with_captures_read = [&](Tensors leaves) {
    return closure.replay(arguments, std::move(leaves));
  };
  const Program program = record(kExport, with_captures_read, specs).program;

  std::set<std::string> taken;
  std::vector<Parameter> parameters;
  const auto inputs = add_parameters(arguments, specs, taken, parameters);
  const auto outputs = add_parameters(closure.results(), closure.result_specs(), taken, parameters);
  lowering::Graph graph;
  const scalar::CBody body = scalar::print_c(code_of(program, graph), inputs, outputs);
  const std::string signature = signature_of(name, parameters);
  const std::string header = header_of(name, signature, body.work_bytes);
  const std::string source =
      concatenate("/* Written by Tendril's export_c. */\n\n#include \"", name, ".h\"\n\n",
                  body.preamble, "\n", signature, " {\n", body.statements, "}\n");
  write_files(directory, name, header, source);
}

}  // namespace tendril::detail
