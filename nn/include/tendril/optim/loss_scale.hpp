#pragma once

#include <cstddef>
#include <optional>
#include <tuple>
#include <utility>

#include <tendril/optim/clipping.hpp>
#include <tendril/optim/optimizers.hpp>
#include <tendril/transforms/grad.hpp>
#include <tendril/tree/static.hpp>

namespace tendril::optim {

struct LossScaleOptions {
  /// From 2^-32 to 2^32, where the scale also stays.
  double initial = 65536;
  /// The scale is multiplied by this after `growth_interval` finite steps in a row.
  double growth_factor = 2;
  /// It is multiplied by this after each step that is skipped.
  double backoff_factor = 0.5;
  Integer growth_interval = 2000;
};

/// Keeps small gradients from becoming 0 in float16. The loss is multiplied by a scale before the
/// backward pass and the gradient is divided by it afterwards. The scale falls when a gradient
/// overflows, and otherwise rises. Like an optimizer it is a tree, whose copies share its state.
class LossScale {
 public:
  /// Throws ValueError for an option out of range.
  explicit LossScale(const LossScaleOptions& options = {});

  /// As `td::value_aux_and_grad`, with the backward pass at the present scale. The loss and the
  /// gradient are the true ones, and the gradient of a half-precision weight is float32.
  template <std::size_t... I, class F>
  [[nodiscard]] auto value_aux_and_grad(F function, std::optional<Filter> filter = {}) const {
    return [self = *this, function = std::move(function),
            filter = std::move(filter)]<class... Arguments>(Arguments&&... arguments) {
      const Tensor factor = self.scale.value();
      const auto scaled_loss = [&]<class... Traced>(Traced&&... traced) {
        auto [loss, aux] = function(std::forward<Traced>(traced)...);
        return std::pair(scaled(loss, factor), std::pair(loss, std::move(aux)));
      };
      auto [ignored, results, gradient] = tendril::value_aux_and_grad<I...>(
          scaled_loss, filter)(std::forward<Arguments>(arguments)...);
      const detail::FlatTrees flat = tendril::detail::flat_trees_of(gradient);
      return std::tuple(std::move(results.first), std::move(results.second),
                        flat.rebuild<decltype(gradient)>(0, detail::unscaled(flat, factor)));
    };
  }

  /// The same for a function that returns the loss alone, as `td::value_and_grad`.
  template <std::size_t... I, class F>
  [[nodiscard]] auto value_and_grad(F function, std::optional<Filter> filter = {}) const {
    auto with_aux = [function = std::move(function)]<class... Traced>(Traced&&... traced) {
      return std::pair<Tensor, std::tuple<>>(function(std::forward<Traced>(traced)...), {});
    };
    return [whole = value_aux_and_grad<I...>(std::move(with_aux),
                                             std::move(filter))]<class... Arguments>(
               Arguments&&... arguments) {
      auto [loss, nothing, gradient] = whole(std::forward<Arguments>(arguments)...);
      return std::pair(std::move(loss), std::move(gradient));
    };
  }

  /// Has the optimizer take a step unless some of the gradient is infinite or NaN, and adjusts the
  /// scale. Throws as `Optimizer::update` does.
  template <class Model, tree::Tree Gradient>
  void update(const Optimizer& optimizer, Model&& model, const Gradient& gradient) const {
    const Tensor is_finite = all_finite(gradient);
    optimizer.update_if(is_finite, std::forward<Model>(model), gradient);
    adjust(is_finite);
  }

  /// The second half of `update`, for a step with several optimizers. Throws unless `is_finite` is
  /// a 0-d bool.
  void adjust(const Tensor& is_finite) const;

  /// Float32.
  OptimizerState scale;
  /// The int64 number of finite steps since the scale last changed.
  OptimizerState finite_steps;
  /// The int64 number of all steps that were skipped.
  OptimizerState skipped_steps;

 private:
  static Tensor scaled(const Tensor& loss, const Tensor& factor);

  Static<double> growth_factor;
  Static<double> backoff_factor;
  Static<std::int64_t> growth_interval;

  TENDRIL_FIELDS(scale, finite_steps, skipped_steps, growth_factor, backoff_factor, growth_interval)
};

}  // namespace tendril::optim
