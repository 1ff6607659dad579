#include "scalar/cuda_printer.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>
#include <absl/strings/substitute.h>

#include "scalar/prune.hpp"
#include "scalar/statement_printer.hpp"
#include "scalar/tasks.hpp"

namespace tendril::detail::scalar {
namespace {

using absl::StrCat;
using absl::Substitute;
using Tasks = std::span<const Task>;

constexpr int kThreads = CudaLaunch::kThreads;
/// A kernel has 4 KB for its parameters.
constexpr std::size_t kMostBuffers = 500;
/// NVRTC takes seconds for so many.
constexpr std::size_t kMostInstructions = 40'000;
constexpr std::int64_t kThreadsToFill = 1 << 15;

constexpr std::string_view kPreamble = R"(typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long int64_t;
typedef unsigned long uint64_t;
typedef long ptrdiff_t;
#define UINT32_C(number) number##U
#define UINT64_C(number) number##UL

#ifdef __CUDACC_RTC__
__device__ __forceinline__ float from_float16(uint16_t half) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
  return value;
}
__device__ __forceinline__ uint16_t to_float16(float value) {
  uint16_t half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
  return half;
}
#endif
__device__ __forceinline__ float from_bfloat16(uint16_t half) {
  return __uint_as_float((uint32_t)half << 16);
}
__device__ __forceinline__ uint16_t to_bfloat16(float value) {
  const uint32_t bits = __float_as_uint(value);
  return isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

struct IndexFault { int raised; int64_t index; int64_t size; char op[40]; };
__device__ __forceinline__ void report(IndexFault* fault, int raised, int64_t index, int64_t size,
                                       const char* op) {
  if (atomicCAS(&fault->raised, 0, raised) == 0) {
    fault->index = index;
    fault->size = size;
#pragma unroll 1
    for (int i = 0; i < 39 && op[i] != 0; ++i) fault->op[i] = op[i];
  }
}

)";

std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// Where there are plenty, a thread takes several light iterations, whose loads then overlap.
std::int64_t blocks_of(const Task& task) {
  const bool is_plenty = task.threads >= 16 * kThreadsToFill && task.time < kTimeOfLaunch;
  return std::min<std::int64_t>(divide_up(task.threads, is_plenty ? 4 * kThreads : kThreads),
                                1 << 21);
}

class Printer final : StatementPrinter {
 public:
  Printer(const Code& code, std::span<const IndexCheck> checks)
      : StatementPrinter(code), checks_(checks) {}

  /// The tasks are of one stage, unless they all run `in_one_block`.
  CudaLaunch run(Tasks tasks, bool in_one_block) && {
    for (const Task& task : tasks) {
      if (&task != tasks.data() && task.stage != (&task - 1)->stage) {
        line("__syncthreads();");
      }
      first_block_ = in_one_block ? 0 : launch_.blocks;
      launch_.blocks = in_one_block ? 1 : first_block_ + blocks_of(task);
      launch_.has_checks = launch_.has_checks || task.has_checks;
      print_task(task);
    }
    std::vector<std::string> parameters;
    for (const std::size_t number : launch_.buffers) {
      const Buffer& buffer = code_.buffers[number];
      const bool is_fixed =
          buffer.role == Buffer::Role::input || buffer.role == Buffer::Role::constant;
      parameters.push_back(StrCat(is_fixed ? "const " : "", std::string(c_type(buffer.dtype)),
                                  is_fixed ? "* __restrict__ b" : "* b", parameters.size()));
    }
    if (launch_.has_checks) {
      parameters.emplace_back("IndexFault* fault");
    }
    launch_.source = StrCat(
        std::string(kPreamble), "extern \"C\" __global__ void __launch_bounds__(", kThreads,
        ") tendril_kernel(\n    ", absl::StrJoin(parameters, ", "), ") {\n", statements_, "}\n");
    return std::move(launch_);
  }

 private:
  std::string parameter_for(std::size_t buffer) {
    std::vector<std::size_t>& known = launch_.buffers;
    const auto position = std::ranges::find(known, buffer) - known.begin();
    if (position == std::ssize(known)) {
      known.push_back(buffer);
    }
    return StrCat("b", position);
  }

  void print_task(const Task& task) {
    task_ = &task;
    label_ = StrCat("end", ++count_);
    line("if ((int)blockIdx.x >= ", first_block_, " && blockIdx.x < ", launch_.blocks,
         task.loops.empty() ? " && threadIdx.x == 0" : "", ") {");
    indent_ += "  ";
    for (const auto [value, buffer] : task.imports) {
      define(value, StrCat(parameter_for(buffer), "[0]"));
    }
    std::ranges::for_each(task.instructions, [&](Ref ref) { print(ref); });
    for (const auto [value, buffer] : task.exports) {
      line(parameter_for(buffer), "[0] = ", as(value, code_[value].type), ";");
    }
    indent_.resize(indent_.size() - 2);
    line("}", task.has_checks ? StrCat(" ", label_, ":;") : "");
  }

  void print_region(const Region& region) override {
    const std::vector<const Region*>& loops = task_->loops;
    const auto own = std::ranges::find(loops, &region);
    if (own == loops.end()) {
      StatementPrinter::print_region(region);
      return;
    }
    if (own == loops.begin()) {
      if (task_->time < 100) {
        line("#pragma unroll 4");
      }
      line(
          Substitute("for ($0 item = ($0)(blockIdx.x - $1) * $2 + threadIdx.x; item < $3; "
                     "item += $4) {",
                     task_->threads <= INT32_MAX ? "uint32_t" : "uint64_t", first_block_, kThreads,
                     task_->threads, (launch_.blocks - first_block_) * kThreads));
      indent_ += "  ";
    }
    std::int64_t inner = 1;
    std::for_each(own + 1, loops.end(), [&](const Region* loop) { inner *= loop->count; });
    define(region.counter,
           StrCat("item / ", inner, own == loops.begin() ? "" : StrCat(" % ", region.count)));
    std::ranges::for_each(region.body, [&](Ref ref) { print(ref); });
    if (own == loops.begin()) {
      indent_.resize(indent_.size() - 2);
      line("}");
    }
  }

  std::string recast(const std::string& value, Type from, Type to) const override {
    if (from == to) {
      return value;
    }
    return StrCat(to == Type::f32   ? "__uint_as_float"
                  : to == Type::i32 ? "__float_as_uint"
                  : to == Type::f64 ? "__longlong_as_double"
                                    : "(uint64_t)__double_as_longlong",
                  "(", value, ")");
  }

  std::string literal(Type type, std::uint64_t bits) const override {
    return is_real(type) && !std::isfinite(real_value(type, bits))
               ? recast(literal(integer_like(type), bits), integer_like(type), type)
               : StatementPrinter::literal(type, bits);
  }

  void print_buffer(Ref ref, const Buffer& /*buffer*/) override {
    names_[ref] = parameter_for(static_cast<std::size_t>(code_[ref].immediate));
  }

  void print_call(Ref ref, const Instruction& it) override {
    const auto function = static_cast<std::size_t>(it.immediate);
    const std::string a = as(it.in[0], it.type);
    if (function > kFmod) {
      define(ref, Substitute("from_$0(to_$0($1))",
                             function == kRoundToFloat16 ? "float16" : "bfloat16", a));
    } else if (function == formula::kIndex<formula::Lgamma>) {
      define(ref, StrCat("lgamma((double)", a, ")"), true);
    } else {
      define(ref,
             StrCat(std::string(function == kFmod ? "fmod" : formula::kDescriptions[function].name),
                    it.type == Type::f32 ? "f(" : "(", a, it.in[1] == kNone ? "" : ", ",
                    as(it.in[1], it.type), ")"));
    }
  }

  void print_check(const Instruction& it) override {
    const IndexCheck check = checks_.empty() ? IndexCheck{} : checks_[it.immediate];
    line(Substitute(R"(if ($0) { report(fault, $1, $2, $3, "$4"); goto $5; })",
                    as(it.in[0], it.type), it.immediate + 1,
                    it.in[1] == kNone ? "0" : as(it.in[1], Type::i64), check.size,
                    absl::CEscape(check.op), label_));
  }

  std::span<const IndexCheck> checks_;
  CudaLaunch launch_;

  // Of the task that is being printed.
  const Task* task_ = nullptr;
  std::int64_t first_block_ = 0;
  std::string label_;
};

bool is_printable(const Code& code) {
  std::size_t count = 0;
  for (const Region& region : code.regions) {
    count += region.body.size();
    if (std::ranges::any_of(region.body, [&](Ref ref) {
          return code[ref].op == Op::call &&
                 std::cmp_equal(code[ref].immediate, formula::kIndex<formula::Polygamma>);
        })) {
      return false;
    }
  }
  return count <= kMostInstructions;
}

}  // namespace

Target cuda_target() {
  // Polygamma has loops of its own.
  return {.fuses_fma = true,
          .calls = [](std::size_t number) { return number == formula::kIndex<formula::Polygamma>; },
          .has_threads = true};
}

std::optional<CudaCode> print_cuda(Code code, std::span<const IndexCheck> checks) {
  prune(code);
  std::optional<std::vector<Task>> tasks = is_printable(code) ? tasks_of(code) : std::nullopt;
  if (!tasks) {
    return std::nullopt;
  }
  std::ranges::stable_sort(*tasks, {}, &Task::stage);
  CudaCode result{.buffers = code.buffers, .launches = {}};
  std::vector<Tasks> stages;
  double in_one_block = kTimeOfLaunch;
  for (Tasks rest = *tasks; !rest.empty(); rest = rest.subspan(stages.back().size())) {
    double longest = 0;
    for (const Task& task :
         stages.emplace_back(std::ranges::equal_range(rest, rest[0].stage, {}, &Task::stage))) {
      longest = std::max(longest, task.threads < kThreadsToFill ? task.time : 0);
      in_one_block += task.time * static_cast<double>(divide_up(task.threads, kThreads));
    }
    result.time += kTimeOfLaunch + longest;
  }
  const bool is_small = stages.size() > 1 && in_one_block <= result.time;
  if (is_small) {
    stages = {*tasks};
    result.time = in_one_block;
  }
  for (const Tasks stage : stages) {
    result.launches.push_back(Printer(code, checks).run(stage, is_small));
    if (result.launches.back().buffers.size() > kMostBuffers) {
      return std::nullopt;
    }
  }
  return result;
}

}  // namespace tendril::detail::scalar
