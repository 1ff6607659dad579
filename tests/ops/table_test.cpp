// Runs every row of the table of ops in every way that an op can be run.

#include <algorithm>
#include <cmath>
#include <map>

#include <tendril/backend.hpp>
#include <tendril/tendril.hpp>

#include "base/thread_state.hpp"
#include "ops/conversion.hpp"
#include "ops/creation/creation.hpp"
#include "support/backends.hpp"
#include "support/catch.hpp"
#include "support/deferred_device.hpp"
#include "support/instruction_sets.hpp"
#include "support/op_checks.hpp"
#include "support/op_table.hpp"
#include "support/outside_devices.hpp"
#include "support/recorded.hpp"
#include "support/reordering.hpp"
#include "support/same_bits.hpp"

namespace tendril::testing {
namespace {

/// Transforms treat all floating dtypes alike, and all others alike.
constexpr std::array kOneOfEachKind{int32, float64};

Tensor column_major(const Tensor& x) { return transpose(contiguous(transpose(x))); }
Tensor backwards(const Tensor& x) { return flip(contiguous(flip(x))); }
Tensor with_gaps(const Tensor& x) { return stack({zeros_like(x), x}, -1)(ellipsis, 1); }

Tensor first_row_repeated(const Tensor& x) {
  return x.ndim() == 0 ? x : broadcast_to(x[slice(0, 1)], x.shape());
}

/// Maps `op` over the arguments whose bits are set in `subset`; the others are the first example's.
void check_batching(const Op& op, const std::vector<Tensors>& examples, unsigned subset) {
  const auto is_mapped = [&](std::size_t i) { return ((subset >> i) & 1) != 0; };
  const Tensors& shared = examples[0];
  std::vector<Tensors> columns(shared.size());
  Tensors results;
  for (Tensors example : examples) {
    for (std::size_t i = 0; i < shared.size(); ++i) {
      example[i] = is_mapped(i) ? example[i] : shared[i];
      columns[i].push_back(example[i]);
    }
    results.push_back(op(example));
  }
  const Tensor looped = stack(results);
  const auto check_axis = [&](int axis, const Slice& part) {
    INFO("mapped arguments " << subset << " as bits, on axis " << axis);
    Tensors batch = shared;
    std::vector<PathAxis> axes;
    for (std::size_t i = 0; i < shared.size(); ++i) {
      if (is_mapped(i)) {
        const int own = std::min(axis, shared[i].ndim());
        batch[i] = contiguous(moveaxis(stack(columns[i])[part], 0, own));
        axes.push_back({std::to_string(i), own});
      }
    }
    check_close(vmap(op, in_axes(by_path(axes)))(batch), looped[part]);
  };
  for (int axis = 0; axis <= std::ranges::max(shared, {}, &Tensor::ndim).ndim(); ++axis) {
    check_axis(axis, slice());
  }
  INFO("an empty batch");
  check_axis(0, slice(0, 0));
}

/// Notes each primitive that is called, and whether it was given inputs.
class Observer final : public detail::Interpreter {
 public:
  Observer() : Interpreter(kObserving, true) {}

  void process(const backend::Call& call, std::span<Tensor> outputs) override {
    has_inputs[&call.primitive] = !call.inputs.empty();
    backend::dispatch(call, outputs);
  }

  std::map<const backend::Primitive*, bool> has_inputs;

 private:
  static constexpr detail::TracerKind kObserving{.transform = "observe", .has_real_value = true};
};

void check_rules(const backend::Primitive& primitive, bool has_inputs) {
  const bool defined = primitive.definition != nullptr;
  CHECK((defined || primitive.infer != nullptr || primitive.data_dependent_shape));
  CHECK((defined || primitive.kernel != nullptr || primitive.shortcut != nullptr));
  if (has_inputs && !defined) {
    CHECK((primitive.jvp != nullptr || primitive.piecewise_constant));
    CHECK((primitive.vjp != nullptr || primitive.piecewise_constant));
    CHECK((primitive.batch != nullptr || primitive.data_dependent_shape));
  }
}

void check_like_eager(const Tensor& jitted, const Op& op, const Tensors& x) {
  const Tensor eager = op(x);
  if (const std::string problem = bit_mismatch(jitted, eager); !problem.empty()) {
    may_reorder([&] { static_cast<void>(op(x)); }) ? check_close(jitted, eager) : report(problem);
  }
}

}  // namespace

TEST_CASE("every primitive is reached by a row and has its rules") {
  Observer observer;
  for_each_sample(kOneOfEachKind, [&](const Sample& sample) {
    const Tensors x = sample.arguments();
    const bool differentiable = is_differentiable(sample, x);
    const Tensor cotangent = direction_like(sample.row.op(x));
    const detail::ChainScope scope(&observer);
    static_cast<void>(sample.row.op(x));
    if (differentiable) {
      static_cast<void>(vjp(sample.row.op, x).second(cotangent));
    }
  });
  for (const backend::Primitive* primitive : backend::primitives()) {
    INFO(primitive->name);
    CHECK(observer.has_inputs.contains(primitive));
    CHECK(std::ranges::count(backend::primitives(), primitive->name, &backend::Primitive::name) ==
          1);
  }
  for (const auto& [primitive, has_inputs] : observer.has_inputs) {
    INFO(primitive->name);
    // These only check values or note their origin, and leave the computing to listed primitives.
    const bool delegates = primitive == &detail::filled_constant_primitive() ||
                           primitive == &detail::float32_constant_primitive() ||
                           primitive == &detail::promotion_primitive() ||
                           primitive->name == "within_range";
    CHECK(std::ranges::count(backend::primitives(), primitive) == (delegates ? 0 : 1));
    check_rules(*primitive, has_inputs);
  }
}

TEST_CASE("each op matches its reference in every dtype, layout and instruction set") {
  for_each_sample(kAllDTypes, [](const Sample& sample) {
    const Op& op = sample.row.op;
    const Tensors x = sample.arguments();
    const Exact expected = sample.expected(x);
    for_each_instruction_set([&] { check_value(sample, op(x), expected); });
    for (const auto layout : {column_major, backwards, with_gaps}) {
      INFO("strided");
      check_value(sample, op(mapped(x, layout)), expected);
    }
    INFO("with zero strides");
    const Tensors repeated = mapped(x, first_row_repeated);
    check_value(sample, op(repeated), sample.expected(repeated));
  });
}

TEST_CASE("each op refuses the dtypes that it does not take") {
  const auto check = [](const Sample& sample) {
    CHECK_THROWS_AS(sample.row.op(sample.arguments()), DTypeError);
  };
  for_each_sample(kAllDTypes, check, false);
}

TEST_CASE("first and second derivatives match finite differences in both modes") {
  for_each_sample(std::array{float64}, [](const Sample& sample) {
    if (const Tensors x = sample.arguments(); is_differentiable(sample, x)) {
      check_grads(sample.row.op, x, 2);
    }
  });
}

TEST_CASE("reverse mode is the adjoint of forward mode") {
  for_each_sample(std::array{float64}, [](const Sample& sample) {
    Tensors x = sample.arguments();
    if (!is_differentiable(sample, x)) {
      return;
    }
    const Tensor forward = pushed(sample.row.op, x);
    const Tensor reverse = pulled(sample.row.op, x);
    std::erase_if(x, [](const Tensor& leaf) { return !is_floating(leaf.dtype()); });
    const Tensor terms = reverse * concat(mapped(x, direction_like), none);
    const bool narrow = std::ranges::count(x, float32, &Tensor::dtype) > 0;
    const Tensor difference = sum(forward.astype(float64) * direction_like(forward)) - sum(terms);
    CHECK(abs(difference).item<double>() <=
          sum(abs(terms)).item<double>() * (narrow ? 1e-6 : 1e-14));
  });
}

TEST_CASE("derivatives in the narrower dtypes follow those in float64") {
  for_each_sample(std::array{float16, bfloat16, float32}, [](const Sample& sample) {
    const Tensors x = sample.arguments();
    if (!is_differentiable(sample, x)) {
      return;
    }
    const Tensors wide = mapped(x, [&](const Tensor& argument) {
      return argument.dtype() == sample.dtype ? argument.astype(float64) : argument;
    });
    const Op& op = sample.row.op;
    check_close(pushed(op, x), pushed(op, wide), sample.result_dtype());
    check_close(pulled(op, x).astype(sample.dtype), pulled(op, wide), sample.dtype);
  });
}

TEST_CASE("vmap matches a loop on every axis and for every subset of the arguments") {
  for_each_sample(kOneOfEachKind, [](const Sample& sample) {
    const std::vector examples{sample.arguments(0), sample.arguments(1), sample.arguments(2)};
    const unsigned everything = (1U << sample.shapes.size()) - 1;
    if (sample.row.traits.data_dependent_shape) {
      CHECK_THROWS_AS(check_batching(sample.row.op, {examples[0]}, everything), TransformError);
      return;
    }
    with_derivatives(sample, [&](const Op& op) {
      for (unsigned subset = 1; subset <= everything; ++subset) {
        check_batching(op, examples, subset);
      }
    });
  });
}

TEST_CASE("a recorded program infers each result's spec and replays to the same values") {
  for_each_sample(std::array{bool_, int32, float16, float64}, [](const Sample& sample) {
    const Tensors x = sample.arguments();
    if (sample.row.traits.data_dependent_shape) {
      CHECK_THROWS_AS(recorded(sample.row.op, x), TransformError);
      return;
    }
    with_derivatives(sample, [&](const Op& op) {
      const Tensor eager = op(x);
      const auto [value, inferred] = recorded(op, x);
      report(mismatch(value, exact(eager), eager.dtype()));
      CHECK(inferred == backend::spec_of(eager));
    });
  });
}

TEST_CASE("under jit each op and its derivatives give the eager bits, but for the order of sums") {
  for_each_sample(kAllDTypes, [](const Sample& sample) {
    const Tensors x = sample.arguments();
    if (sample.row.traits.data_dependent_shape) {
      CHECK_THROWS_AS(jit(sample.row.op)(x), TransformError);
      return;
    }
    with_derivatives(sample, [&](const Op& op) {
      // An op alone would have nothing to be fused with.
      const Op between_others = [&](const Tensors& at) {
        const Tensor y = op(mapped(at, [](const Tensor& a) { return maximum(a, a); }));
        return minimum(y, y);
      };
      for (const Op& function : {op, between_others}) {
        const Op jitted = jit(function);
        for (const Tensors& at : {x, mapped(x, column_major)}) {
          check_like_eager(jitted(at), function, at);
        }
      }
      INFO("on constants");
      check_like_eager(jit(Op([&](const Tensors&) { return op(x); }))(Tensors{}), op, x);
    });
  });
}

TEST_CASE("in generated code each op keeps its bounds, alone and in lanes, on every backend") {
  for_each_backend([] {
    for_each_sample(std::array{bool_, int32, int64, uint32, uint64, float32, float64},
                    [](const Sample& sample) {
                      if (sample.row.traits.data_dependent_shape) {
                        return;
                      }
                      const Op& op = sample.row.op;
                      const Tensors x = sample.arguments();
                      const Tensor alone = jit(op)(x);
                      check_value(sample, alone, sample.expected(x));
                      check_like_eager(alone, op, x);

                      constexpr int kExamples = 19;
                      std::vector<Tensors> columns(x.size());
                      for (int example = 0; example < kExamples; ++example) {
                        const Tensors own = sample.arguments(example);
                        for (std::size_t i = 0; i < x.size(); ++i) {
                          columns[i].push_back(own[i]);
                        }
                      }
                      Tensors batch;
                      for (const Tensors& column : columns) {
                        batch.push_back(stack(column));
                      }
                      if (const Op batched = vmap(op); !x.empty()) {
                        check_like_eager(jit(batched)(batch), batched, batch);
                      }
                    });
  });
}

TEST_CASE("each op and its derivatives give the CPU's answers on every device", "[devices]") {
  static_cast<void>(deferred_device());
  load_outside_devices();
  for (const Device device : devices()) {
    if (device != cpu) {
      check_table_on(device);
    }
  }
}

}  // namespace tendril::testing
