#include "trace.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/tracer.hpp"
#include "flat_call.hpp"
#include "recorder.hpp"

namespace tendril::detail {
namespace {

/// Those of `cells` that hold a value of this recording, each with that value.
CellValues recorded_contents(const Recorder& recorder, const Cells& cells) {
  CellValues found;
  for (const CellPointer& cell : cells) {
    Tensor value = cell->load();
    while (is_tracer(value) && tracer_of(value).kind->has_real_value) {
      value = Tensor(tracer_of(value).value);
    }
    if (own_tracer(recorder, value) != nullptr) {
      found.push_back({cell, std::move(value)});
    }
  }
  return found;
}

}  // namespace

Trace::Trace(const TracerKind& kind, FlatFunction function, const Forest& arguments,
             const Specs& specs, Guards* guards) {
  Recorder recorder(kind);
  const auto import = [&](const CellPointer& cell, const Tensor& outside) {
    captures_.resize(recorder.capture_count());
    captures_.push_back({.cell = cell, .tracer = {}});
    captured_cells_.push_back(cell.get());
    read_cells_.insert(cell.get());
    return recorder.add_capture(outside);
  };
  const Tensors traced = recorder.add_arguments(specs);
  const FlatCall call(kind.transform, function, arguments, results_);
  const ChainScope scope(&recorder);
  Overlay overlay(import, guards);
  const Tensors results = call(traced, overlay);
  // A cell that the function left in one of its captures must get its value too.
  const Cells left = guards != nullptr ? guards->finish(read_cells_) : Cells();
  const CellValues writes = joined_lists(call.writes(), recorded_contents(recorder, left));
  auto [program, captured] = recorder.finish(with_written(results, writes));

  result_specs_ = specs_of(results);
  captures_.resize(captured.size());
  for (std::size_t i = 0; i < captured.size(); ++i) {
    if (!captures_[i].cell) {
      captures_[i].tracer = std::move(captured[i]);
    }
  }
  const CellIndex index(arguments);
  for (const CellValue& each : writes) {
    const std::optional<std::size_t> leaf = index.leaf_of(*each.cell);
    targets_.push_back({leaf ? nullptr : each.cell, leaf.value_or(0)});
    if (!leaf) {
      captured_cells_.push_back(each.cell.get());
    }
  }
  std::ranges::sort(captured_cells_);
  routine_ = std::make_unique<Routine>(std::move(program));
}

Tensors Trace::replay(const Forest& arguments, Tensors leaves) const {
  const Program& program = routine_->program();
  leaves.reserve(program.inputs.size());
  for (const Capture& capture : captures_) {
    if (!capture.cell) {
      leaves.push_back(capture.tracer);
      continue;
    }
    // Another thread may have written since `applies` looked.
    const std::string_view kind = capture.cell->kind().kind_name();
    const backend::Spec& recorded = program.specs[program.inputs[leaves.size()]];
    if (!has_spec(leaves.emplace_back(settled(kind, read(capture.cell))), recorded)) {
      fail<ShapeError>(kind, ": it was recorded as ", to_string(recorded), ", but has become ",
                       to_string(backend::spec_of(leaves.back())));
    }
  }
  Tensors outputs = routine_->run(leaves);
  for (std::size_t i = 0; i < targets_.size(); ++i) {
    write(targets_[i].in(arguments), std::move(outputs[result_specs_.size() + i]));
  }
  outputs.resize(result_specs_.size());
  return outputs;
}

bool Trace::applies(const Forest& arguments) const {
  const Program& program = routine_->program();
  const std::size_t first = program.inputs.size() - captures_.size();
  for (std::size_t i = 0; i < captures_.size(); ++i) {
    const Capture& capture = captures_[i];
    if (capture.cell && !has_spec(read(capture.cell), program.specs[program.inputs[first + i]])) {
      return false;
    }
  }
  return !expired() && std::ranges::none_of(arguments.variables, [&](const Forest::Slot& slot) {
    return std::ranges::binary_search(captured_cells_, slot.cell.get());
  });
}

bool Trace::expired() const {
  return std::ranges::any_of(captures_, [](const Capture& capture) {
    return !capture.cell && !is_in_chain(tracer_of(capture.tracer).tag);
  });
}

std::vector<std::pair<CellPointer, backend::Spec>> Trace::written(const Forest& arguments) const {
  const Program& program = routine_->program();
  std::vector<std::pair<CellPointer, backend::Spec>> found;
  for (const Target& target : targets_) {
    const std::int32_t value = program.outputs[result_specs_.size() + found.size()];
    found.emplace_back(target.in(arguments), program.specs[value]);
  }
  return found;
}

}  // namespace tendril::detail
