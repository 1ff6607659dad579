#include "transforms/closure.hpp"

#include <algorithm>

#include <tendril/state/rngs.hpp>

#include "base/fail.hpp"
#include "control/call.hpp"
#include "core/tracer.hpp"
#include "interpreters/recorder.hpp"
#include "state/flat_call.hpp"
#include "transforms/cell_lender.hpp"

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

Closure::Closure(const TracerKind& kind, FlatFunction function, const FlatTrees& arguments,
                 const Specs& specs, Guards* guards) {
  try {
    record(kind, function, arguments, specs, guards);
  } catch (...) {
    undo_assignments();
    throw;
  }
  find_updates(arguments);
}

void Closure::record(const TracerKind& kind, FlatFunction function, const FlatTrees& arguments,
                     const Specs& specs, Guards* guards) {
  Recorder recorder(kind);
  const auto watched = [&](const Tensors& leaves) {
    guards->begin(recorder.tag());
    const CaptureLog log(recorder.tag(), findings_);
    return function(leaves);
  };
  if (guards != nullptr) {
    recorder.keep_tracers();
  }
  const auto import = [&](const CellPointer& cell, const Tensor& outside) {
    captures_.resize(recorder.capture_count());
    captures_.push_back({.cell = cell, .tracer = {}});
    captured_cells_.push_back(cell.get());
    read_cells_.insert(cell.get());
    return recorder.add_capture(outside);
  };
  const Tensors traced = recorder.add_arguments(specs);
  const FlatCall call(kind.transform, guards != nullptr ? FlatFunction(watched) : function,
                      arguments, results_);
  const ChainScope scope(&recorder);
  Overlay overlay(import, guards);
  const Tensors results = call(traced, overlay);
  if (findings_.changes_captures) {
    guards->expire();
    escaped_ = recorder.escaped_tracers();
  }
  // A cell that the function left in one of its captures must get its value too.
  const Cells left = guards != nullptr ? guards->finish(read_cells_) : Cells();
  for (const std::shared_ptr<AddressWatch>& watch : findings_.watches) {
    static_assert(AddressWatch::kChanged == Watch::kGone);
    guards->add({{watch, &watch->state()}, AddressWatch::kUnchanged, nullptr});
  }
  const CellValues writes = joined_lists(call.writes(), recorded_contents(recorder, left));
  auto [program, captured] = recorder.finish(joined_lists(with_written(results, writes), escaped_));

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
  program_ = shared(std::move(program));
}

void Closure::find_updates(const FlatTrees& arguments) {
  const std::size_t first_capture = program_->inputs.size() - captures_.size();
  for (std::size_t i = 0; i < targets_.size(); ++i) {
    const Target& target = targets_[i];
    std::vector<Update>& list =
        is_of_kind<kinds::RngCount>(&target.in(arguments)->kind()) ? streams_ : updates_;
    if (!target.cell) {
      list.push_back({target.leaf, i});
    } else if (const auto read = std::ranges::find(captures_, target.cell, &Capture::cell);
               read != captures_.end()) {
      list.push_back({first_capture + static_cast<std::size_t>(read - captures_.begin()), i});
    }
  }
}

Tensors Closure::replay(const FlatTrees& arguments, Tensors leaves) const {
  const Program& program = *program_;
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
  // In order of address, so that two replays cannot wait for each other.
  PooledVector<std::pair<Cell*, const Update*>> streams;
  for (const Update& stream : streams_) {
    streams.emplace_back(targets_[stream.target].in(arguments).get(), &stream);
  }
  std::ranges::sort(streams);
  PooledVector<DrawHistory::Turn> turns;
  for (const auto& [cell, stream] : streams) {
    leaves[stream->input] = turns.emplace_back(cell->draws()).start(leaves[stream->input]);
  }
  // Under a transform, the old values must outlive a failure of that transform too.
  const bool lends =
      !updates_.empty() && thread_state().overlay == nullptr && thread_state().chain == nullptr;
  CellLender lender(lends ? leaves.size() : 0);
  for (std::size_t i = 0; lends && i < updates_.size(); ++i) {
    lender.offer(updates_[i].input, *targets_[updates_[i].target].in(arguments));
  }
  Tensors outputs = call_program(program_, std::move(leaves), lends ? &lender : nullptr);
  for (std::size_t i = 0; lends && i < updates_.size(); ++i) {
    lender.repay(updates_[i].input, outputs[result_specs_.size() + updates_[i].target]);
  }
  for (std::size_t i = 0; i < turns.size(); ++i) {
    turns[i].finish(outputs[result_specs_.size() + streams[i].second->target]);
  }
  for (std::size_t i = 0; i < escaped_.size(); ++i) {
    resolve(escaped_[i], outputs[outputs.size() - escaped_.size() + i]);
  }
  for (std::size_t i = 0; i < targets_.size(); ++i) {
    if (Tensor& value = outputs[result_specs_.size() + i]; value.defined()) {
      write(targets_[i].in(arguments), std::move(value));
    }
  }
  outputs.resize(result_specs_.size());
  return outputs;
}

bool Closure::applies(const FlatTrees& arguments) const {
  const Program& program = *program_;
  const std::size_t first = program.inputs.size() - captures_.size();
  for (std::size_t i = 0; i < captures_.size(); ++i) {
    const Capture& capture = captures_[i];
    if (capture.cell && !has_spec(read(capture.cell), program.specs[program.inputs[first + i]])) {
      return false;
    }
  }
  return !expired() && std::ranges::none_of(arguments.variables, [&](const FlatTrees::Slot& slot) {
    return std::ranges::binary_search(captured_cells_, slot.cell.get());
  });
}

bool Closure::expired() const {
  return std::ranges::any_of(captures_, [](const Capture& capture) {
    return !capture.cell && !is_in_chain(tracer_of(capture.tracer).tag);
  });
}

std::vector<std::pair<CellPointer, backend::Spec>> Closure::written(
    const FlatTrees& arguments) const {
  const Program& program = *program_;
  std::vector<std::pair<CellPointer, backend::Spec>> found;
  for (const Target& target : targets_) {
    const std::int32_t value = program.outputs[result_specs_.size() + found.size()];
    found.emplace_back(target.in(arguments), program.specs[value]);
  }
  return found;
}

}  // namespace tendril::detail
