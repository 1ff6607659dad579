// The rows of normalization, convolution, pooling and their neighbours.

#include <algorithm>
#include <cmath>
#include <limits>

#include <tendril/ops/batch_norm.hpp>

#include "support/op_table.hpp"

namespace tendril::testing {
namespace {

Position with_last(Position position, std::int64_t index) {
  position[-1] = index;
  return position;
}

template <bool Centred>
Exact normalized(const Exacts& x) {
  const std::int64_t length = x[0].shape[-1];
  return tabulate(x[0].shape, [&](const Position& at) {
    Real mean = 0;
    for (std::int64_t i = 0; Centred && i < length; ++i) {
      mean += x[0][with_last(at, i)] / Real(length);
    }
    Real variance = 0;
    for (std::int64_t i = 0; i < length; ++i) {
      variance += std::pow(x[0][with_last(at, i)] - mean, 2) / Real(length);
    }
    return (x[0][at] - mean) / std::sqrt(variance + 0.25L) * x[1][at] + (Centred ? x[2][at] : 0);
  });
}

/// Of [examples, rows, channels] in two groups.
Exact group_normalized(const Exacts& x) {
  const std::int64_t width = x[0].shape[2] / 2;
  const std::int64_t count = x[0].shape[1] * width;
  return tabulate(x[0].shape, [&](const Position& at) {
    const auto member = [&](std::int64_t i) {
      return x[0][{at[0], i / width, at[2] / width * width + i % width}];
    };
    Real mean = 0;
    Real variance = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      mean += member(i) / Real(count);
    }
    for (std::int64_t i = 0; i < count; ++i) {
      variance += std::pow(member(i) - mean, 2) / Real(count);
    }
    return (x[0][at] - mean) / std::sqrt(variance + 0.25L) * x[1][at] + x[2][at];
  });
}

Exact divergences(const Exacts& x) {
  return tabulate({x[0].shape[0]}, [&](const Position& at) {
    Real total_p = 0;
    Real total_q = 0;
    Real weighted = 0;
    for (std::int64_t i = 0; i < x[0].shape[1]; ++i) {
      const Position entry{at[0], i};
      total_p += std::exp(x[0][entry]);
      total_q += std::exp(x[1][entry]);
      weighted += std::exp(x[0][entry]) * (x[0][entry] - x[1][entry]);
    }
    return weighted / total_p + std::log(total_q / total_p);
  });
}

// The windows of all rows: stride {2, 1}, dilation {1, 2}, padding {{1, 0}, {0, 1}} and two groups.
// A signal has those of the height.

std::int64_t row_of(std::int64_t window, std::int64_t tap) { return 2 * window + tap - 1; }
std::int64_t column_of(std::int64_t window, std::int64_t tap) { return window + 2 * tap; }

/// Adds every product of a convolution from `images` to `windows`, or of its transpose.
template <bool Transposed>
Exact convolved(const Exacts& x) {
  const Shape& given = x[0].shape;
  const Shape& filter = x[1].shape;
  const Shape shape = Transposed ? Shape{given[0], 2 * given[1] + filter[0] - 3,
                                         given[2] + 2 * filter[1] - 3, 2 * filter[2]}
                                 : Shape{given[0], (given[1] + 1 - filter[0]) / 2 + 1,
                                         given[2] + 3 - 2 * filter[1], filter[3]};
  Exact result = tabulate(shape, [](const Position&) { return 0; });
  const Shape& images = Transposed ? shape : given;
  for (const Position& window : positions(Transposed ? given : shape)) {
    for (const Position& tap : positions({filter[0], filter[1], filter[2]})) {
      const Position pixel{window[0], row_of(window[1], tap[0]), column_of(window[2], tap[1]),
                           window[3] / (filter[3] / 2) * filter[2] + tap[2]};
      if (pixel[1] >= 0 && pixel[2] < images[2]) {
        result[Transposed ? pixel : window] +=
            x[0][Transposed ? window : pixel] * x[1][{tap[0], tap[1], tap[2], window[3]}];
      }
    }
  }
  return result;
}

template <bool Transposed>
Exact convolved_signal(const Exacts& x) {
  const Shape& given = x[0].shape;
  const Shape& filter = x[1].shape;
  const std::int64_t length =
      Transposed ? 2 * given[0] + filter[0] - 3 : (given[0] + 1 - filter[0]) / 2 + 1;
  return tabulate({length, filter[Transposed ? 1 : 2]}, [&](const Position& at) {
    Real total = 0;
    for (const Position& from : positions(given)) {
      const Position& window = Transposed ? from : at;
      const Position& sample = Transposed ? at : from;
      if (const std::int64_t tap = sample[0] - row_of(window[0], 0); tap >= 0 && tap < filter[0]) {
        total += x[0][from] * x[1][{tap, sample[1], window[1]}];
      }
    }
    return total;
  });
}

/// Windows of 3 by 2. The mean leaves the padding out.
template <bool Largest>
Exact pooled(const Exacts& x) {
  const Shape& given = x[0].shape;
  return tabulate({given[0], given[1] / 2, given[2] - 1, given[3]}, [&](const Position& at) {
    Real largest = std::numeric_limits<Real>::lowest();
    Real total = 0;
    Real count = 0;
    for (const Position& tap : positions({3, 2})) {
      const Position pixel{at[0], row_of(at[1], tap[0]), column_of(at[2], tap[1]), at[3]};
      if (pixel[1] >= 0 && pixel[2] < given[2]) {
        largest = std::max(largest, x[0][pixel]);
        total += x[0][pixel];
        ++count;
      }
    }
    return Largest ? largest : total / count;
  });
}

/// The result's rows, then the mean, then the variance.
Exact batch_normalized(const Exacts& x) {
  const std::int64_t rows = x[0].shape[0];
  return tabulate({rows + 2, x[0].shape[1]}, [&](const Position& at) {
    Real mean = 0;
    Real variance = 0;
    for (std::int64_t row = 0; row < rows; ++row) {
      mean += x[0][{row, at[1]}] / static_cast<Real>(rows);
    }
    for (std::int64_t row = 0; row < rows; ++row) {
      variance += std::pow(x[0][{row, at[1]}] - mean, 2) / static_cast<Real>(rows);
    }
    if (at[0] >= rows) {
      return at[0] == rows ? mean : variance;
    }
    return (x[0][at] - mean) / std::sqrt(variance + 0.25) * x[1][at] + x[2][at];
  });
}

Tensor batch_norm_rows(const Tensors& x) {
  const auto [result, mean, deviation] = detail::batch_norm(x[0], x[1], x[2], 0.25);
  return concat({result, stack({mean, square(deviation)})});
}

template <class Options>
Options spaced(Options options = {}) {
  options.stride = Shape{2, 1};
  options.dilation = Shape{1, 2};
  options.padding = Padding{{1, 0}, {0, 1}};
  return options;
}

}  // namespace

std::vector<OpRow> network_rows() {
  using X = const Tensors&;
  const RowTraits statistic{.gives = floating, .scale = 8};
  const RowTraits product{.scale = 32};
  return {
      row(
          "layer_norm", [](X x) { return layer_norm(x[0], x[1], x[2], 0.25); }, normalized<true>,
          {{{3, 19}, {19}, {19}},
           {{5}, {}, {5}},
           {{2, 5}, {2, 1}, {5}},
           {{0, 3}, {3}, {3}},
           {{2, 0}, {0}, {0}}},
          statistic),
      row(
          "rms_norm", [](X x) { return rms_norm(x[0], x[1], 0.25); }, normalized<false>,
          {{{2, 2, 19}, {19}}, {{0, 3}, {3}}}, statistic),
      row(
          "group_norm", [](X x) { return group_norm(x[0], 2, x[1], x[2], 0.25); }, group_normalized,
          {{{2, 3, 6}, {6}, {}}, {{1, 2, 4}, {2, 1}, {4}}, {{0, 2, 2}, {2}, {2}}}, statistic),
      row("batch_norm", batch_norm_rows, batch_normalized,
          {{{5, 19}, {19}, {19}}, {{1, 2}, {2}, {2}}},
          {.takes = [](DType dtype) { return dtype == float32 || dtype == float64; }, .scale = 8}),
      row(
          "kl_div_with_logits", [](X x) { return kl_div_with_logits(x[0], x[1]); }, divergences,
          {{{3, 5}, {3, 5}}, {{0, 5}, {5}}}, statistic),
      row(
          "one_hot", [](X x) { return one_hot(is_integer(x[0].dtype()) ? x[0] % 5 : x[0], 5); },
          [](const Exacts& x) {
            return tabulate({x[0].shape[0], 5}, [&](const Position& at) {
              return Real((x[0].index({at[0]}) + 5) % 5 == at[1]);
            });
          },
          {{{7}}, {{0}}}, {.takes = is_integer, .gives = always<float32>}),
      row(
          "conv1d", [](X x) { return conv1d(x[0], x[1], {.stride = 2, .padding = {{1, 0}}}); },
          convolved_signal<false>, {{{7, 2}, {3, 2, 3}}, {{4, 0}, {2, 0, 3}}}, product),
      row(
          "conv_transpose1d",
          [](X x) { return conv_transpose1d(x[0], x[1], {.stride = 2, .padding = {{1, 0}}}); },
          convolved_signal<true>, {{{3, 3}, {4, 2, 3}}}, product),
      row(
          "conv2d", [](X x) { return conv2d(x[0], x[1], spaced(ConvOptions{.groups = 2})); },
          convolved<false>, {{{2, 5, 4, 4}, {3, 2, 2, 6}}, {{0, 3, 3, 2}, {2, 2, 1, 2}}}, product),
      row(
          "conv_transpose2d",
          [](X x) {
            return conv_transpose2d(x[0], x[1], spaced(ConvTransposeOptions{.groups = 2}));
          },
          convolved<true>, {{{2, 2, 3, 6}, {3, 2, 2, 6}}}, product),
      row("max_pool2d", [](X x) { return max_pool2d(x[0], {3, 2}, spaced<MaxPoolOptions>()); },
          pooled<true>, {{{2, 5, 4, 2}}, {{0, 2, 2, 2}}}),
      row(
          "avg_pool2d",
          [](X x) {
            return avg_pool2d(x[0], {3, 2}, spaced(AvgPoolOptions{.count_include_pad = false}));
          },
          pooled<false>, {{{2, 5, 4, 2}}, {{1, 2, 2, 0}}}, statistic),
  };
}

}  // namespace tendril::testing
