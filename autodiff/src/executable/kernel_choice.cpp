#include "executable/kernel_choice.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <optional>
#include <ranges>
#include <variant>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "base/counters.hpp"
#include "base/fail.hpp"
#include "executable/gpu_kernel.hpp"
#include "executable/kernel.hpp"
#include "executable/translator.hpp"
#include "lowering/emit.hpp"
#include "program/split.hpp"
#include "program/steps.hpp"
#include "program/verify.hpp"
#include "scalar/loops.hpp"

namespace tendril::detail {
namespace {

using Step = Program::Step;
using lowering::Node;
using lowering::Nodes;

/// Up to so many elements, the time of an op is mostly that of calling it.
constexpr std::int64_t kFewElements = 4096;
constexpr std::size_t kLongestRun = 8192;
/// A program that C++ has unrolled to more steps would take far longer to compile than to run.
constexpr std::size_t kLongestUnrolled = 30'000;

/// So many values always fit among the parameters of a GPU's kernel.
constexpr std::size_t kLongestOnGpu = 480;

constexpr std::int32_t kNoStep = -1;

constinit std::atomic<bool> is_forced = false;

bool dumps_kernels() {
  const char* dump = std::getenv("TENDRIL_DUMP_KERNELS");
  return dump != nullptr && std::string_view(dump) == "1";
}

template <class... Parts>
void explain(const Parts&... reason) {
  if (dumps_kernels()) {
    std::cerr << concatenate("no kernel: ", reason..., "\n");
  }
}

/// Whether it is computed wherever it is read, so that several kernels may have it.
bool is_free(const Step& step) {
  const PrimitiveKind kind = step.primitive->kind;
  return is_view(*step.primitive) || kind == PrimitiveKind::fill || kind == PrimitiveKind::marker;
}

/// What is known of a program's values.
struct Survey {
  explicit Survey(const Program& given)
      : program(given),
        makers(given.specs.size(), kNoStep),
        last_readers(given.specs.size()),
        is_read_apart(given.specs.size()) {
    for (std::size_t i = 0; i < program.steps.size(); ++i) {
      const Step& step = program.steps[i];
      for (const Value input : step.inputs) {
        last_readers[input] = i;
        if (!is_fusible(program, step) ||
            program.specs[input].shape != program.specs[step.outputs[0]].shape) {
          is_read_apart[input] = true;
        }
      }
      for (const Value output : step.outputs) {
        makers[output] = static_cast<std::int32_t>(i);
      }
    }
    for (const Value output : program.outputs) {
      last_readers[output] = program.steps.size();
      is_read_apart[output] = true;
    }
    constants.insert(program.constants.begin(), program.constants.end());
  }

  bool is_large(Value value) const { return size_of(program.specs[value]) > kFewElements; }

  const Program& program;
  std::vector<std::int32_t> makers;
  std::vector<std::size_t> last_readers;
  /// Whether a fused group of elementwise steps would have to store it.
  Marks is_read_apart;
  absl::flat_hash_map<Value, Tensor> constants;
};

/// Which steps a run takes. One that does not pay is tried again with fewer.
enum class Reach : std::uint8_t {
  all,
  /// On the CPU, those of few elements. On a GPU, elementwise steps and views.
  modest,
};

/// As many steps in a row as can be lowered. Those that are free join it only if it reads them.
class Run {
 public:
  Run(const Survey& survey, std::size_t begin, std::size_t limit, Device device, Reach reach)
      : survey_(survey),
        program_(survey.program),
        graph_(device),
        translator_(graph_, true),
        end_(begin) {
    for (limit = std::min(limit, begin + kLongestRun);
         end_ < limit && try_to_add(program_.steps[end_], reach); ++end_) {
    }
  }

  std::size_t end() const { return end_; }
  bool exceeds_modest() const { return is_on_gpu() ? has_nonlocal_ : has_large_; }
  const PrimitiveSet& ops() const { return translator_.ops(); }
  const Values& inputs() const { return inputs_; }
  const Values& outputs() const { return outputs_; }

  /// The free steps that the kernel leaves to run before it, and after it.
  const std::vector<const Step*>& before() const { return before_; }
  const std::vector<const Step*>& after() const { return after_; }

  bool is_on_gpu() const { return graph_.device() != tendril::cpu; }

  // These two give nothing if it would not pay.

  std::optional<GpuKernel> compile_for_gpu() {
    if (made_.empty() || (!is_forced && graph_.launches_by_ops() < 2 && !has_control_)) {
      return std::nullopt;
    }
    find_outputs();
    std::optional<scalar::CudaCode> code;
    try {
      code =
          scalar::print_cuda(lowering::emit(graph_, scalar::cuda_target()), graph_.index_checks());
    } catch (const lowering::Unsupported&) {
      code.reset();
    }
    if (!code) {
      explain("the code would be too long, or does not suit a GPU");
      return std::nullopt;
    }
    const double time_by_ops = graph_.launches_by_ops() * scalar::kTimeOfLaunch;
    if (!is_forced && code->time > time_by_ops) {
      explain("it would take about ", code->time / time_by_ops, " times as long as the ops");
      return std::nullopt;
    }
    count_event("jit", "kernels");
    if (dumps_kernels()) {
      std::cerr << steps().to_string();
      std::ranges::for_each(code->launches, [](const auto& each) { std::cerr << each.source; });
    }
    return GpuKernel(steps(), graph_, ops(), std::move(*code));
  }

  std::optional<Kernel> compile(cpu::Backend backend) {
    if (made_.empty() || (!is_forced && lowered_.size() < 2 && !has_control_)) {
      return std::nullopt;
    }
    find_outputs();
    const scalar::Target target = cpu::target_of(backend);
    std::optional<scalar::Code> code;
    try {
      code = lowering::emit(graph_, target);
    } catch (const lowering::Unsupported&) {
      explain("the code would be too long, or a batch is mixed with another axis");
      return std::nullopt;
    }
    if (!is_forced && has_large_ && !has_control_ && !saves_memory(*code)) {
      explain("it would store about as much as the ops");
      return std::nullopt;
    }
    auto [arranged, time] = scalar::arrange_loops(std::move(*code), target);
    if (!is_forced && time > graph_.time_by_ops()) {
      explain("it would take about ", time / graph_.time_by_ops(), " times as long as the ops");
      return std::nullopt;
    }
    count_event("jit", "kernels");
    if (dumps_kernels()) {
      std::cerr << steps().to_string() << arranged.to_string();
    }
    return Kernel{steps(), cpu::Routine(std::move(arranged), backend), time, graph_.failures(),
                  graph_.arrays()};
  }

 private:
  /// Whether to read the input of a free step in place of its result. One that is far larger might
  /// have to be copied to make it dense.
  bool looks_through(const Step& step) const {
    return is_free(step) && translator_.may_lower(program_, step) &&
           (step.inputs.empty() || depends_.contains(step.inputs[0]) ||
            !survey_.is_large(step.inputs[0]) ||
            size_of(program_.specs[step.inputs[0]]) <=
                16 * size_of(program_.specs[step.outputs[0]]));
  }

  Node* node_of(Value value) {
    if (const auto known = nodes_.find(value); known != nodes_.end()) {
      return known->second;
    }
    const std::int32_t maker = survey_.makers[value];
    if (maker != kNoStep && looks_through(program_.steps[maker])) {
      lower(program_.steps[maker]);
    } else if (depends_.contains(value)) {
      // It is a view of what this kernel computes, and one that only an op can make.
      throw lowering::Unsupported();
    } else if (const auto constant = survey_.constants.find(value);
               constant != survey_.constants.end() && backend::is_dense(constant->second)) {
      nodes_.emplace(value, graph_.constant(constant->second));
      constants_.push_back(value);
    } else {
      nodes_.emplace(value, graph_.input(program_.specs[value]));
      inputs_.push_back(value);
    }
    return nodes_.at(value);
  }

  void lower(const Step& step) {
    Nodes inputs;
    for (const Value input : step.inputs) {
      inputs.push_back(node_of(input));
    }
    const Nodes outputs = translator_.add(program_, step, inputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      nodes_.emplace(step.outputs[i], outputs[i]);
    }
    lowered_.push_back(&step);
  }

  bool try_to_add(const Step& step, Reach reach) {
    const backend::Primitive& primitive = *step.primitive;
    const auto is_large = [&](Value value) { return survey_.is_large(value); };
    const bool has_large =
        primitive.composite == nullptr && std::ranges::any_of(step.outputs, is_large);
    const bool depends = !step.inputs.empty() && depends_.contains(step.inputs[0]);
    if (is_free(step) && (!depends || has_large || primitive.kind == PrimitiveKind::broadcast)) {
      (depends ? after_ : before_).push_back(&step);
      if (depends) {
        depends_.insert(step.outputs[0]);
      }
      return true;
    }
    // A kernel would copy a large tensor that a Plan updates in place, or keeps apart for remat.
    const auto is_given = [&](Value value) {
      return !depends &&
             (survey_.makers[value] == kNoStep || !is_free(program_.steps[survey_.makers[value]]) ||
              is_view(*program_.steps[survey_.makers[value]].primitive));
    };
    const bool must_stay =
        primitive.kind == PrimitiveKind::barrier ||
        (primitive.reuse == backend::Reuse::first_input && is_given(step.inputs[0]));
    if (!translator_.may_lower(program_, step) || (has_large && must_stay)) {
      return false;
    }
    const bool is_within_reach =
        is_on_gpu()
            ? (reach == Reach::all ? suits_gpu_threads(program_, step) : is_local(primitive)) &&
                  inputs_.size() + made_.size() < kLongestOnGpu
            : !has_large || reach == Reach::all;
    if (!is_within_reach) {
      return false;
    }
    try {
      lower(step);
    } catch (const lowering::Unsupported&) {
      explain(translator_.refused_op(), " of ", translator_.refused_dtype(),
              " cannot be lowered at this size");
      return false;
    }
    has_large_ = has_large_ || has_large;
    has_nonlocal_ = has_nonlocal_ || !is_local(primitive);
    has_control_ = has_control_ || primitive.composite != nullptr;
    made_.insert(made_.end(), step.outputs.begin(), step.outputs.end());
    depends_.insert(step.outputs.begin(), step.outputs.end());
    return true;
  }

  void find_outputs() {
    absl::flat_hash_set<Value> viewed;
    const auto is_wanted = [&](Value value) {
      return survey_.last_readers[value] >= end_ || viewed.contains(value);
    };
    std::vector<const Step*> kept;
    for (const Step* step : after_ | std::views::reverse) {
      if (is_wanted(step->outputs[0])) {
        viewed.insert(kept.emplace_back(step)->inputs[0]);
      }
    }
    after_.assign(kept.rbegin(), kept.rend());
    std::ranges::copy_if(made_, std::back_inserter(outputs_), is_wanted);
    Nodes nodes;
    for (const Value output : outputs_) {
      nodes.push_back(nodes_.at(output));
    }
    graph_.set_outputs(nodes);
  }

  /// Fused groups are as fast on large tensors, and write over their inputs. So a kernel must store
  /// much less than they do.
  bool saves_memory(const scalar::Code& code) const {
    double by_ops = 0;
    for (const Value value : made_) {
      const bool is_fused = is_fusible(program_, program_.steps[survey_.makers[value]]) &&
                            !survey_.is_read_apart[value] && survey_.last_readers[value] < end_;
      by_ops += is_fused ? 0 : static_cast<double>(bytes_of(program_.specs[value]));
    }
    double stored = 0;
    for (const scalar::Buffer& buffer : code.buffers) {
      const bool is_written =
          buffer.role == scalar::Buffer::Role::work || buffer.role == scalar::Buffer::Role::output;
      stored += is_written ? static_cast<double>(buffer.bytes()) : 0;
    }
    return stored <= 0.6 * by_ops;
  }

  /// The run as a program of its own.
  Program steps() const {
    Program part;
    absl::flat_hash_map<Value, Value> numbers;
    const auto renumbered = [&](Values values) {
      for (Value& value : values) {
        const auto [entry, is_new] = numbers.try_emplace(value);
        value = entry->second = is_new ? part.add_value(program_.specs[value]) : entry->second;
      }
      return values;
    };
    part.inputs = renumbered(inputs_);
    for (const Value value : constants_) {
      part.constants.emplace_back(renumbered({value})[0], survey_.constants.at(value));
    }
    for (const Step* step : lowered_) {
      part.steps.push_back(
          {step->primitive, step->attributes, renumbered(step->inputs), renumbered(step->outputs)});
    }
    part.outputs = renumbered(outputs_);
    return part;
  }

  const Survey& survey_;
  const Program& program_;
  lowering::Graph graph_;
  Translator translator_;
  std::size_t end_;
  absl::flat_hash_map<Value, Node*> nodes_;
  std::vector<const Step*> lowered_;
  std::vector<const Step*> before_;
  std::vector<const Step*> after_;
  Values inputs_;
  Values constants_;
  Values outputs_;
  /// What its steps compute, and then also the views of that.
  Values made_;
  absl::flat_hash_set<Value> depends_;
  bool has_large_ = false;
  bool has_nonlocal_ = false;
  bool has_control_ = false;
};

class Rewriter {
 public:
  Rewriter(const Program& program, PrimitiveSet& inlined)
      : survey_(program),
        inlined_(inlined),
        backend_(cpu::default_backend()),
        renamed_(program.specs.size()) {
    std::iota(renamed_.begin(), renamed_.end(), 0);
    result_.specs = program.specs;
    result_.inputs = program.inputs;
    result_.constants = program.constants;
  }

  Program run() && {
    rewrite(0, survey_.program.steps.size(), Reach::all);
    return verified("with_kernels", extracted(result_, result_.inputs,
                                              renamed(survey_.program.outputs), Effects::keep));
  }

 private:
  Values renamed(Values values) const {
    for (Value& value : values) {
      value = renamed_[value];
    }
    return values;
  }

  void keep(const Step& step) {
    result_.steps.push_back({step.primitive, step.attributes, renamed(step.inputs), step.outputs});
  }

  /// The GPU that a step is on, if that can have kernels. Otherwise the CPU.
  Device device_for(const Step& step) {
    const Device device =
        step.outputs.empty() ? tendril::cpu : result_.specs[step.outputs[0]].device;
    if (device != tendril::cpu && device != last_gpu_ && generates_gpu_kernels(device)) {
      last_gpu_ = device;
    }
    return device == last_gpu_ ? device : tendril::cpu;
  }

  /// Gives false if there is no kernel.
  template <class AnyKernel>
  bool add_kernel(const Run& run, std::optional<AnyKernel> kernel) {
    if (!kernel) {
      return false;
    }
    std::ranges::for_each(run.before(), [&](const Step* step) { keep(*step); });
    if (!run.is_on_gpu()) {
      inlined_.insert(run.ops().begin(), run.ops().end());
    }
    Values outputs;
    for (const Value output : run.outputs()) {
      renamed_[output] = outputs.emplace_back(result_.add_value(survey_.program.specs[output]));
      // It may be a view of a value that only this kernel has.
      survey_.makers[output] = kNoStep;
    }
    result_.steps.push_back(
        step_for(std::move(*kernel), renamed(run.inputs()), std::move(outputs)));
    std::ranges::for_each(run.after(), [&](const Step* step) { keep(*step); });
    return true;
  }

  void rewrite(std::size_t begin, std::size_t end, Reach reach) {
    const std::span steps(survey_.program.steps);
    while (begin < end) {
      if (steps.size() > kLongestUnrolled && steps[begin].primitive->composite == nullptr &&
          !is_forced) {
        keep(steps[begin++]);
        continue;
      }
      Run run(survey_, begin, end, device_for(steps[begin]), reach);
      const bool is_added = run.is_on_gpu() ? add_kernel(run, run.compile_for_gpu())
                                            : add_kernel(run, run.compile(backend_));
      if (!is_added && run.exceeds_modest()) {
        rewrite(begin, run.end(), Reach::modest);
      } else if (!is_added) {
        const std::size_t count = std::max<std::size_t>(run.end() - begin, 1);
        std::ranges::for_each(steps.subspan(begin, count), [&](const Step& step) { keep(step); });
      }
      begin = std::max(run.end(), begin + 1);
    }
  }

  Survey survey_;
  PrimitiveSet& inlined_;
  cpu::Backend backend_;
  Device last_gpu_;
  Program result_;
  Values renamed_;
};

}  // namespace

Program with_kernels(const Program& program, PrimitiveSet& inlined) {
  return Rewriter(program, inlined).run();
}

void force_kernels(bool forced) { is_forced = forced; }

}  // namespace tendril::detail
