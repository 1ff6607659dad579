#include "executable/widen.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "core/recipe.hpp"
#include "ops/creation/creation.hpp"
#include "ops/family.hpp"
#include "program/composite.hpp"
#include "program/replay.hpp"
#include "program/steps.hpp"
#include "program/verify.hpp"

namespace tendril::detail {
namespace {

using backend::AstypeAttributes;
using backend::FullAttributes;
using Step = Program::Step;

constexpr Value kNoValue = -1;

/// What is known of a value before the program runs. An op's result has the least of its inputs'.
enum class Known : std::uint8_t { data, undecided, rounded, constant };

Known known_of(Origin origin) {
  if (origin == Origin::data) {
    return Known::data;
  }
  return origin == Origin::rounded ? Known::rounded : Known::constant;
}

bool passes_inputs_on(const Primitive& primitive) {
  return primitive.kind == PrimitiveKind::identity || primitive.kind == PrimitiveKind::barrier;
}

/// Whether the step converts float32 to float64.
bool is_widening(const Program& program, const Step& step) {
  return (step.primitive == &promotion_primitive() || step.primitive == &astype_primitive()) &&
         program.specs[step.inputs[0]].dtype == float32 &&
         program.specs[step.outputs[0]].dtype == float64;
}

/// Finds the constants of a program, by the rules of `evaluate_with_constants`.
class Survey {
 public:
  Survey(const Program& program, std::span<const Origin> origins)
      : known(program.specs.size()), program_(program) {
    for (std::size_t i = 0; i < origins.size(); ++i) {
      known[program.inputs[i]] = known_of(origins[i]);
    }
    for (const auto& [value, constant] : program.constants) {
      known[value] = known_of(input_origin(constant));
    }
    for (const Step& step : program.steps) {
      visit(step);
    }
    // Only a replay could keep the float64 values of these, at a hundred times the cost.
    for (const Value output : program.outputs) {
      if (known[output] == Known::undecided) {
        known[output] = traits_of(program).has_float32_data ? Known::data : Known::rounded;
      }
    }
  }

  std::vector<Known> known;
  bool needs_replay = false;

 private:
  DType dtype_of(Value value) const { return program_.specs[value].dtype; }

  bool any_has(const Values& values, DType dtype) const {
    return std::ranges::any_of(values, [&](Value value) { return dtype_of(value) == dtype; });
  }

  void visit(const Step& step) {
    const Primitive& primitive = *step.primitive;
    if (step.outputs.empty()) {
      return;
    }
    if (is_widening(program_, step)) {
      const Known input = known[step.inputs[0]];
      needs_replay = needs_replay || input == Known::undecided ||
                     (input == Known::rounded && &primitive == &promotion_primitive());
    } else if (&primitive == &float32_constant_primitive()) {
      known[step.outputs[0]] = Known::constant;
    } else if (&primitive == &filled_constant_primitive()) {
      const Known like = step.inputs.empty() ? Known::constant : known[step.inputs[0]];
      known[step.outputs[0]] = like == Known::rounded ? Known::constant : like;
    } else if (passes_inputs_on(primitive)) {
      for (std::size_t i = 0; i < step.outputs.size(); ++i) {
        known[step.outputs[i]] = known[step.inputs[i]];
      }
    } else if (primitive.kernel == nullptr && !can_widen(primitive)) {
      visit_opaque(step);
    } else {
      visit_op(step);
    }
  }

  /// A step that stands for other calls, such as a loop.
  void visit_opaque(const Step& step) {
    const bool has_float64 = any_has(step.inputs, float64) || any_has(step.outputs, float64);
    bool has_data = false;
    for (const Value input : step.inputs) {
      if (dtype_of(input) == float32) {
        has_data = has_data || known[input] == Known::data;
        needs_replay = needs_replay || (has_float64 && known[input] != Known::data);
      }
    }
    for (const Value output : step.outputs) {
      known[output] = dtype_of(output) == float32 && !has_data ? Known::undecided : Known::data;
    }
  }

  void visit_op(const Step& step) {
    std::optional<Known> least;
    for (const Value input : step.inputs) {
      if (is_floating(dtype_of(input))) {
        least = std::min(least.value_or(Known::constant), known[input]);
      }
    }
    if (least == Known::constant && !can_widen(*step.primitive)) {
      least = Known::rounded;
    }
    if (is_view(*step.primitive)) {
      known[step.outputs[0]] = known[step.inputs[0]];
    } else if (least && any_has(step.outputs, float32)) {
      for (const Value output : step.outputs) {
        const bool follows = dtype_of(output) == float32 || least == Known::constant;
        known[output] = follows ? *least : Known::data;
      }
    }
  }

  const Program& program_;
};

/// Copies a program, and adds a float64 twin of each constant that needs one.
class Widener {
 public:
  Widener(const Program& program, std::vector<Known> known)
      : program_(program),
        known_(std::move(known)),
        renamed_(program.specs.size()),
        twins_(program.specs.size(), kNoValue),
        is_wanted_(program.specs.size()) {
    std::iota(renamed_.begin(), renamed_.end(), 0);
    result_.program.specs = program.specs;
    result_.program.inputs = program.inputs;
    result_.program.steps.reserve(program.steps.size());
  }

  Widened run() && {
    sort_results();
    find_wanted();
    for (const Value input : program_.inputs) {
      promote_if_wanted(input);
    }
    for (const auto& [value, constant] : program_.constants) {
      add_constant(value, constant);
    }
    for (const Step& step : program_.steps) {
      add_step(step);
    }
    for (const Value output : program_.outputs) {
      result_.program.outputs.push_back(renamed_[output]);
    }
    if (!result_.constants.exact.empty()) {
      add_recipe();
    }
    return std::move(result_);
  }

 private:
  bool is_constant(Value value) const { return known_[value] == Known::constant; }

  bool is_replaced(const Step& step) const {
    return is_widening(program_, step) && is_constant(step.inputs[0]);
  }

  /// An input that is returned has its recipe already.
  void sort_results() {
    for (std::size_t i = 0; i < program_.outputs.size(); ++i) {
      const Value value = program_.outputs[i];
      if (known_[value] < Known::rounded || program_.specs[value].dtype != float32 ||
          (is_constant(value) && std::ranges::count(program_.inputs, value) > 0)) {
        continue;
      }
      is_wanted_[value] = is_constant(value);
      (is_constant(value) ? result_.constants.exact : result_.constants.rounded).push_back(i);
    }
  }

  bool has_wanted_output(const Step& step) const {
    return std::ranges::any_of(step.outputs, [&](Value value) { return is_wanted_[value]; });
  }

  void find_wanted() {
    for (std::size_t index = program_.steps.size(); index-- > 0;) {
      const Step& step = program_.steps[index];
      if (is_replaced(step) ||
          (has_wanted_output(step) && step.primitive != &filled_constant_primitive())) {
        for (const Value input : step.inputs) {
          is_wanted_[input] = is_constant(input);
        }
      }
    }
  }

  Value add_twin(Value value) {
    Spec spec = program_.specs[value];
    spec.dtype = component_dtype(spec.dtype) == float32 ? tendril::result_type(spec.dtype, float64)
                                                        : spec.dtype;
    result_.program.specs.push_back(std::move(spec));
    return twins_[value] = static_cast<Value>(result_.program.specs.size() - 1);
  }

  void emit(const Primitive& primitive, backend::Attributes attributes, Values inputs,
            Values outputs) {
    result_.program.steps.push_back(
        {&primitive, OwnedAttributes(attributes), std::move(inputs), std::move(outputs)});
  }

  /// The twin of a tensor from outside comes from that tensor's own recipe.
  void promote_if_wanted(Value value) {
    if (is_wanted_[value]) {
      emit(promotion_primitive(), PromotionAttributes{"jit"}, {value}, {add_twin(value)});
    }
  }

  void add_constant(Value value, const Tensor& constant) {
    auto& constants = result_.program.constants;
    if (constant.size() != 1) {
      constants.emplace_back(value, constant);
      promote_if_wanted(value);
      return;
    }
    // Numbers that have equal bits are merged later, whatever their origins.
    constants.emplace_back(value, with_origin(constant, Origin::data));
    if (is_wanted_[value]) {
      constants.emplace_back(add_twin(value), exact_value(constant));
    }
  }

  void add_step(const Step& step) {
    const Primitive& primitive = *step.primitive;
    Values inputs = step.inputs;
    for (Value& input : inputs) {
      input = renamed_[input];
    }
    if (has_wanted_output(step)) {
      add_twin_step(step, inputs);
    }
    if (is_replaced(step)) {
      renamed_[step.outputs[0]] = twins_[step.inputs[0]];
      result_.changes.push_back(step.outputs[0]);
    } else if (&primitive == &filled_constant_primitive()) {
      emit(full_primitive(), step.attributes.get(), {}, step.outputs);
    } else if (&primitive == &float32_constant_primitive() ||
               &primitive == &promotion_primitive()) {
      emit(astype_primitive(), AstypeAttributes{program_.specs[step.outputs[0]].dtype},
           std::move(inputs), step.outputs);
    } else {
      emit(primitive, step.attributes.get(), std::move(inputs), step.outputs);
    }
  }

  void add_twin_step(const Step& step, Values inputs) {
    const Primitive& primitive = *step.primitive;
    const Value output = step.outputs[0];
    if (passes_inputs_on(primitive)) {
      for (std::size_t i = 0; i < step.outputs.size(); ++i) {
        twins_[step.outputs[i]] = twins_[step.inputs[i]];
      }
    } else if (&primitive == &filled_constant_primitive()) {
      FullAttributes full = step.attributes.get().as<FullAttributes>();
      full.dtype = float64;
      emit(full_primitive(), full, {}, {add_twin(output)});
    } else if (&primitive != &float32_constant_primitive()) {
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        inputs[i] = is_constant(step.inputs[i]) ? twins_[step.inputs[i]] : inputs[i];
      }
      Values outputs = step.outputs;
      for (Value& each : outputs) {
        each = add_twin(each);
      }
      emit(primitive, step.attributes.get(), std::move(inputs), std::move(outputs));
    } else if (program_.specs[step.inputs[0]].dtype == float64) {
      twins_[output] = inputs[0];
    } else {
      emit(astype_primitive(), AstypeAttributes{float64}, std::move(inputs), {add_twin(output)});
    }
  }

  /// For each value, whether the recipe computes it: a twin, or one that is the same at every run.
  std::vector<bool> find_computed() const {
    const Program& whole = result_.program;
    std::vector<bool> is_fixed(whole.specs.size());
    for (const auto& [value, constant] : whole.constants) {
      // The owner of foreign memory may change it.
      is_fixed[value] = array_of(constant).storage->has(Header::kWritable);
    }
    for (const Step& step : whole.steps) {
      const bool fixed = !traits_of(step).has_effects &&
                         std::ranges::all_of(step.inputs, [&](Value in) { return is_fixed[in]; });
      for (const Value output : step.outputs) {
        is_fixed[output] = fixed;
      }
    }
    std::fill(is_fixed.begin() + std::ssize(program_.specs), is_fixed.end(), true);
    for (const Value input : program_.inputs) {
      if (twins_[input] != kNoValue) {
        is_fixed[twins_[input]] = false;
      }
    }
    return is_fixed;
  }

  /// Cuts the steps that lead to the twins of the results out of the program. What they read of the
  /// rest, such as a mask, becomes a further result, unless that would keep too much memory.
  void add_recipe() {
    Program& whole = result_.program;
    ConstantResults& constants = result_.constants;
    const std::vector<bool> is_computed = find_computed();
    std::vector<bool> is_needed(whole.specs.size());
    Program recipe;
    recipe.specs = whole.specs;
    std::int64_t result_bytes = 0;
    for (const std::size_t position : constants.exact) {
      is_needed[recipe.outputs.emplace_back(twins_[program_.outputs[position]])] = true;
      result_bytes += bytes_of(program_.specs[program_.outputs[position]]);
    }
    for (std::size_t index = whole.steps.size(); index-- > 0;) {
      const Step& step = whole.steps[index];
      if (std::ranges::any_of(step.outputs,
                              [&](Value out) { return is_needed[out] && is_computed[out]; })) {
        recipe.steps.push_back(
            {step.primitive, OwnedAttributes(step.attributes.get()), step.inputs, step.outputs});
        for (const Value input : step.inputs) {
          is_needed[input] = true;
        }
      }
    }
    std::ranges::reverse(recipe.steps);
    for (const auto& [value, constant] : whole.constants) {
      if (is_needed[value] && is_computed[value]) {
        recipe.constants.emplace_back(value, constant);
      }
    }
    for (std::size_t i = 0; i < whole.inputs.size(); ++i) {
      const Value input = whole.inputs[i];
      if (const Value read = is_constant(input) ? twins_[input] : input;
          read != kNoValue && is_needed[read]) {
        is_needed[recipe.inputs.emplace_back(read)] = false;
        constants.ingredient_inputs.push_back(i);
      }
    }
    Values kept;
    std::int64_t kept_bytes = 0;
    for (Value value = 0; value < std::ssize(is_needed); ++value) {
      if (is_needed[value] && !is_computed[value]) {
        kept_bytes += bytes_of(whole.specs[kept.emplace_back(value)]);
      }
    }
    if (kept_bytes > recipe_allowance(result_bytes)) {
      constants.rounded = joined_lists(constants.rounded, std::exchange(constants.exact, {}));
      return;
    }
    recipe.inputs = joined_lists(recipe.inputs, kept);
    whole.outputs = joined_lists(whole.outputs, kept);
    for (const Value value : kept) {
      result_.changes.push_back(~value);
    }
    constants.ingredient_results = kept.size();
    constants.recipe = std::make_shared<const Program>(std::move(recipe));
  }

  const Program& program_;
  std::vector<Known> known_;
  Widened result_;
  /// By recorded value: what stands for it, its twin, and whether it needs one.
  std::vector<Value> renamed_;
  std::vector<Value> twins_;
  std::vector<bool> is_wanted_;
};

struct RecipeAttributes {
  std::shared_ptr<const Program> program;
  bool operator==(const RecipeAttributes&) const = default;
};

constexpr Primitive kRecipe{
    .name = "jit",
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          const Program& program = *call.attributes.as<RecipeAttributes>().program;
          std::ranges::move(replay(program, take_inputs(call)), outputs.begin());
        },
};

}  // namespace

void ConstantResults::finish(std::span<const Tensor> inputs, Tensors& results) const {
  for (const std::size_t position : rounded) {
    results[position] = with_origin(std::move(results[position]), Origin::rounded);
  }
  if (exact.empty()) {
    return;
  }
  PooledVector<Input> ingredients;
  ingredients.reserve(ingredient_inputs.size() + ingredient_results);
  for (const std::size_t position : ingredient_inputs) {
    ingredients.emplace_back(inputs[position]);
  }
  const std::size_t count = results.size() - ingredient_results;
  for (const Tensor& result : std::span(results).subspan(count)) {
    ingredients.emplace_back(result);
  }
  Tensors made;
  made.reserve(exact.size());
  for (const std::size_t position : exact) {
    made.push_back(std::move(results[position]));
  }
  attach_recipe({kRecipe, ingredients, RecipeAttributes{recipe}}, made);
  for (std::size_t i = 0; i < exact.size(); ++i) {
    results[exact[i]] = std::move(made[i]);
  }
  results.resize(count);
}

Widened widened(const Program& program, std::span<const Origin> origins) {
  Survey survey(program, origins);
  Widened result = Widener(program, std::move(survey.known)).run();
  return {verified("widen", std::move(result.program)), std::move(result.constants),
          std::move(result.changes), survey.needs_replay};
}

}  // namespace tendril::detail
