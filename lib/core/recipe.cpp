#include "core/recipe.hpp"

#include <atomic>
#include <memory>
#include <utility>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/inlined_vector.h>

#include "core/evaluate.hpp"
#include "core/numbers.hpp"
#include "core/owned_attributes.hpp"
#include "core/tracer.hpp"
#include "cpu/layout/copy.hpp"

namespace tendril::detail {
namespace {

using backend::Call;
using backend::Input;
using backend::Primitive;
using Values = PooledVector<Tensor>;

/// The longest chain of calls that a recipe remembers.
constexpr int kMostDepth = 1024;

struct ReleaseRecipe {
  void operator()(Recipe* recipe) const noexcept { release(recipe); }
};

using RecipePointer = std::unique_ptr<Recipe, ReleaseRecipe>;

/// One input of a recipe's call: an output of another recipe, or else a tensor, or else a number.
struct Ingredient {
  RecipePointer recipe{};
  Tensor tensor{};
  std::size_t output = 0;
  double number = 0;
};

std::int64_t bytes_of(const Header& header) { return header.size * itemsize(header.dtype); }

Tensor as_float64(double number) {
  Tensor box = allocate_host({}, 1, float64);
  *elements_of<double>(box) = number;
  return box;
}

bool is_view(const Primitive& primitive) {
  return primitive.kernel == nullptr && primitive.definition == nullptr;
}

/// `tensor`, or a copy if its memory may change or is mostly not its own.
Tensor fit_to_keep(const Tensor& tensor) {
  const ArrayHeader& array = array_of(tensor);
  if (!array.has(Header::kHost) ||
      (array.storage->has(Header::kWritable) && array.storage->size <= 2 * array.size)) {
    return tensor;
  }
  Tensor copy = allocate_host(sizes_of(array), array.size, array.dtype);
  cpu::copy(view_of(copy), view_of(tensor));
  return copy;
}

}  // namespace

/// One call, to be made in float64. Once an array has it, only `exact` and the count change.
struct Recipe {
  Recipe(const Primitive& op, backend::Attributes settings)
      : primitive(&op), attributes(settings) {}
  Recipe(const Recipe&) = delete;
  Recipe& operator=(const Recipe&) = delete;
  ~Recipe() { delete exact.load(std::memory_order_acquire); }

  /// The outputs of the call, in a pooled block.
  struct Exact {
    static void* operator new(std::size_t bytes) { return take_block(bytes); }
    static void operator delete(void* block) { give_block(block, size_class_of(sizeof(Exact))); }

    Values outputs;
  };

  static void* operator new(std::size_t bytes) { return take_block(bytes); }
  static void operator delete(void* block) { give_block(block, size_class_of(sizeof(Recipe))); }

  void retain() {
    if (is_single_threaded()) {
      references.store(references.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    } else {
      references.fetch_add(1, std::memory_order_relaxed);
    }
  }

  /// Adds an input that has a recipe or is a number.
  void add_constant(const ArrayHeader& array) {
    Ingredient& ingredient = ingredients.emplace_back();
    if (array.origin == Origin::number) {
      ingredient.number = array.number;
    } else if (const Exact* known = array.recipe->exact.load(std::memory_order_acquire)) {
      // The chain starts afresh, so a constant that meets float64 at each step of a loop never
      // reaches the limit.
      ingredient.tensor = known->outputs[array.recipe_output];
    } else {
      Recipe& inner = *array.recipe;
      inner.retain();
      ingredient.recipe.reset(&inner);
      ingredient.output = array.recipe_output;
      depth = std::max(depth, inner.depth + 1);
      // Inputs that keep the same newest tensor are branches of one computation.
      kept_bytes = inner.newest_kept == newest_kept ? std::max(kept_bytes, inner.kept_bytes)
                                                    : kept_bytes + inner.kept_bytes;
      newest_kept = std::max(newest_kept, inner.newest_kept);
      allowance = std::max(allowance, inner.allowance);
      largest_input = std::max(largest_input, bytes_of(array));
    }
  }

  /// Adds an input that is the same in float64, such as a mask or integers.
  void add_kept(const Tensor& tensor) {
    static constinit std::atomic<std::uint64_t> kept_so_far = 0;
    const Tensor& kept = ingredients.emplace_back().tensor = fit_to_keep(tensor);
    kept_bytes += bytes_of(*array_of(kept).storage);
    newest_kept = kept_so_far.fetch_add(1, std::memory_order_relaxed) + 1;
  }

  /// Settles the allowance for outputs of `bytes`, and tells whether the recipe is within limits. A
  /// batch that is picked from a large constant may keep what that keeps, but its sum may not.
  bool admit(std::int64_t bytes) {
    const bool reduces =
        bytes < largest_input && !is_view(*primitive) && primitive->name != "gather";
    allowance = std::max(reduces ? 0 : allowance, recipe_allowance(bytes));
    return depth <= kMostDepth && kept_bytes <= allowance;
  }

  std::atomic<std::uint32_t> references = 1;
  int depth = 1;
  const Primitive* primitive;
  OwnedAttributes attributes;
  std::size_t output_count = 1;
  absl::InlinedVector<Ingredient, 3, PoolAllocator<Ingredient>> ingredients;
  /// An estimate of the memory of the tensors that it and its ingredients keep.
  std::int64_t kept_bytes = 0;
  /// The most that this may be.
  std::int64_t allowance = 0;
  /// The bytes of the largest input that has a recipe.
  std::int64_t largest_input = 0;
  /// The serial number of the last tensor to be kept.
  std::uint64_t newest_kept = 0;
  /// Null until the recipe has been followed.
  std::atomic<const Exact*> exact = nullptr;
};

namespace {

RecipePointer recipe_of(const Call& call) {
  RecipePointer recipe(new Recipe(call.primitive, call.attributes));
  for (const Input& input : call.inputs) {
    if (const ArrayHeader& array = array_of(*input); array.origin > Origin::rounded) {
      recipe->add_constant(array);
    } else {
      recipe->add_kept(*input);
    }
  }
  return recipe;
}

/// Hands over one reference.
void give(RecipePointer recipe, ArrayHeader& array, std::size_t output) {
  set_origin(array, Origin::recipe);
  array.recipe = recipe.release();
  array.recipe_output = static_cast<std::uint32_t>(output);
}

void give_or_round(RecipePointer recipe, ArrayHeader& result) {
  if (recipe->admit(bytes_of(result)) && can_widen(*recipe->primitive)) {
    give(std::move(recipe), result, 0);
  } else {
    set_origin(result, Origin::rounded);
  }
}

/// The header of `array`, which is first replaced by a view if it is shared.
ArrayHeader& own_header(Tensor& array) {
  if (const ArrayHeader& shared = array_of(array); !is_sole_owner(shared)) {
    array = make_view(array, sizes_of(shared), {shared.strides(), shared.rank});
  }
  return array_of(array);
}

/// Gives `recipe`, if it is within the limits, to the outputs that are `chosen`. Otherwise those
/// that are float32 become rounded constants.
template <std::predicate<const Tensor&> Chosen>
void share(const RecipePointer& recipe, std::span<Tensor> outputs, const Chosen& chosen) {
  std::int64_t bytes = 0;
  for (const Tensor& output : outputs) {
    bytes += bytes_of(header_of(output));
  }
  recipe->output_count = outputs.size();
  const bool is_admitted = recipe->admit(bytes);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!chosen(outputs[i])) {
      continue;
    }
    ArrayHeader& array = own_header(outputs[i]);
    if (is_admitted) {
      recipe->retain();
      give(RecipePointer(recipe.get()), array, i);
    } else {
      set_origin(array, array.dtype == float32 ? Origin::rounded : Origin::data);
    }
  }
}

/// The origin that the inputs give to the outputs, if one of those is float32 or a view.
Origin common_origin(const Call& call) {
  if (is_view(call.primitive)) {
    // A view has the origin of its source, of any dtype.
    return array_of(call[0]).origin;
  }
  Origin least = Origin::recipe;
  bool any_floating = false;
  for (const Input& input : call.inputs) {
    if (const ArrayHeader& array = array_of(*input); is_floating(array.dtype)) {
      if (array.dtype != float32 || array.origin == Origin::data) {
        return Origin::data;
      }
      least = std::min(least, array.origin);
      any_floating = true;
    }
  }
  return any_floating ? least : Origin::data;
}

/// Follows a recipe. Each one that it depends on is followed once, and its outputs are dropped
/// after their last use.
class Replay {
 public:
  explicit Replay(Recipe& root) { plan(root); }

  Values run() && {
    const ChainScope untraced(nullptr);
    for (Recipe* recipe : order_) {
      follow(*recipe);
    }
    return std::move(states_[order_.back()].outputs);
  }

 private:
  struct State {
    std::uint32_t uses = 0;
    std::uint32_t uses_left = 0;
    Values outputs{};
  };

  void plan(Recipe& recipe) {
    // The deepest first, or the terms of a long sum would all wait for it.
    absl::InlinedVector<Recipe*, 3, PoolAllocator<Recipe*>> needed;
    for (const Ingredient& ingredient : recipe.ingredients) {
      if (ingredient.recipe != nullptr) {
        needed.push_back(ingredient.recipe.get());
      }
    }
    std::ranges::sort(needed, std::greater(), &Recipe::depth);
    for (Recipe* inner : needed) {
      State& state = states_[inner];
      state.uses_left = ++state.uses;
      if (state.uses > 1) {
        continue;
      }
      if (const Recipe::Exact* known = inner->exact.load(std::memory_order_acquire)) {
        state.outputs = known->outputs;
      } else {
        plan(*inner);
      }
    }
    order_.push_back(&recipe);
  }

  Tensor take(const Ingredient& ingredient) {
    if (ingredient.recipe == nullptr) {
      return ingredient.tensor.defined() ? ingredient.tensor : as_float64(ingredient.number);
    }
    State& state = states_[ingredient.recipe.get()];
    Tensor value = state.outputs[ingredient.output];
    if (--state.uses_left == 0) {
      state.outputs.clear();
    }
    return value;
  }

  void follow(Recipe& recipe) {
    Values values;
    values.reserve(recipe.ingredients.size());
    PooledVector<Input> inputs;
    for (const Ingredient& ingredient : recipe.ingredients) {
      inputs.emplace_back(std::move(values.emplace_back(take(ingredient))));
    }
    State& state = states_[&recipe];
    state.outputs.resize(recipe.output_count);
    backend::dispatch({*recipe.primitive, inputs, recipe.attributes.get()}, state.outputs);
    // Whatever else refers to the recipe may ask for it again.
    if (recipe.references.load(std::memory_order_relaxed) > state.uses) {
      const Recipe::Exact* none = nullptr;
      const auto* found = new Recipe::Exact{state.outputs};
      if (!recipe.exact.compare_exchange_strong(none, found, std::memory_order_acq_rel)) {
        delete found;
      }
    }
  }

  absl::flat_hash_map<Recipe*, State, absl::Hash<Recipe*>, std::equal_to<>,
                      PoolAllocator<std::pair<Recipe* const, State>>>
      states_;
  PooledVector<Recipe*> order_;
};

}  // namespace

bool can_widen(const Primitive& primitive) {
  // Never destroyed, so ops work while the process exits. A user's kernel may know only float32.
  static const auto* const widening = [] {
    auto* all = new absl::flat_hash_set<const Primitive*>;
    for (const Primitive* own : backend::primitives()) {
      if (own->name != "nextafter") {
        all->insert(own);
      }
    }
    return all;
  }();
  return widening->contains(&primitive);
}

void attach_recipe(const Call& call, std::span<Tensor> outputs) {
  share(recipe_of(call), outputs, [](const Tensor& /*output*/) { return true; });
}

void attach_recipe(const Primitive& op, ArrayHeader& result, const ArrayHeader& x,
                   const ArrayHeader* y) {
  RecipePointer recipe(new Recipe(op, {}));
  recipe->add_constant(x);
  if (y != nullptr) {
    recipe->add_constant(*y);
  }
  give_or_round(std::move(recipe), result);
}

void attach_recipe(const Primitive& op, ArrayHeader& result, const ArrayHeader& x, double number,
                   int position) {
  RecipePointer recipe(new Recipe(op, {}));
  for (int operand = 0; operand < 2; ++operand) {
    if (operand == position) {
      recipe->ingredients.emplace_back().number = number;
    } else {
      recipe->add_constant(x);
    }
  }
  give_or_round(std::move(recipe), result);
}

void release(Recipe* recipe) noexcept {
  const std::uint32_t count = recipe->references.load(std::memory_order_acquire);
  if (count != 1 && is_single_threaded()) {
    recipe->references.store(count - 1, std::memory_order_relaxed);
  } else if (count == 1 || recipe->references.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    delete recipe;
  }
}

Tensor with_origin(Tensor array, Origin origin) {
  if (array_of(array).origin != origin) {
    set_origin(own_header(array), origin);
  }
  return array;
}

void evaluate_with_constants(const Call& call, std::span<Tensor> outputs) {
  const Primitive& primitive = call.primitive;
  if (primitive.kernel == nullptr && !can_widen(primitive)) {
    // It passes its inputs on or stands for other calls, which see to the origins.
    evaluate_elements(call, outputs);
    return;
  }
  Origin origin = common_origin(call);
  if (origin > Origin::rounded && !can_widen(primitive)) {
    origin = Origin::rounded;
  }
  // Made first, because the call may take its inputs away.
  const RecipePointer recipe = origin > Origin::rounded ? recipe_of(call) : nullptr;
  evaluate_elements(call, outputs);
  // An output that is shared is one of the inputs, unchanged.
  const auto is_new = [](const Tensor& output) { return is_sole_owner(header_of(output)); };
  bool any_float32 = false;
  for (const Tensor& output : outputs) {
    const bool is_float32 = header_of(output).dtype == float32;
    any_float32 = any_float32 || is_float32;
    if (is_new(output)) {
      set_origin(array_of(output), is_float32 && origin == Origin::rounded ? origin : Origin::data);
    }
  }
  // Outputs of other dtypes share the recipe, since float64 factors need their own pivots.
  if (recipe != nullptr && (any_float32 || is_view(primitive))) {
    share(recipe, outputs, is_new);
  }
}

Tensor exact_value(const Tensor& array) {
  const ArrayHeader& header = array_of(array);
  if (header.dtype != float32 || header.origin <= Origin::rounded) {
    return {};
  }
  if (header.origin == Origin::number) {
    return as_float64(header.number);
  }
  if (const Recipe::Exact* known = header.recipe->exact.load(std::memory_order_acquire)) {
    return known->outputs[header.recipe_output];
  }
  return Replay(*header.recipe).run()[header.recipe_output];
}

}  // namespace tendril::detail
