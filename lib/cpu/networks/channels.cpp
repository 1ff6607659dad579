#include "cpu/networks/channels.hpp"

#include <algorithm>
#include <cmath>
#include <concepts>
#include <functional>
#include <numeric>
#include <vector>

#include "cpu/networks/channel_kernels.hpp"
#include "cpu/runtime/kernel_table.hpp"
#include "cpu/runtime/parallel.hpp"
#include "formulas/square_range.hpp"

namespace tendril::detail::cpu {
namespace {

using backend::WindowAttributes;
using Views = std::span<const ArrayView>;

/// The fewest elements that pay for a thread.
constexpr std::int64_t kThreadElements = 16384;

template <class T>
const ChannelLoops<T>& loops() {
  if constexpr (std::same_as<T, float>) {
    return kernels().channels->float32;
  } else {
    return kernels().channels->float64;
  }
}

PoolGeometry geometry_of(const ArrayView& pooled, const WindowAttributes& windows) {
  const auto along = [&](int axis) {
    // A step that is never taken may be large enough to overflow.
    return PooledAxis{.size = windows.image[axis],
                      .windows = pooled.shape[1 + axis],
                      .taps = windows.window[axis],
                      .stride = windows.stride[axis],
                      .dilation = windows.window[axis] > 1 ? windows.dilation[axis] : 1,
                      .before = windows.before[axis]};
  };
  return {along(0), along(1), pooled.shape[3]};
}

template <class T>
void max_pool_as(const ArrayView& out, const ArrayView& images, const WindowAttributes& windows) {
  const PoolGeometry geometry = geometry_of(out, windows);
  const std::int64_t rows = geometry.down.windows;
  const std::int64_t image_size = images.size / images.shape[0];
  const std::int64_t row_size = geometry.across.windows * geometry.channels;
  const auto loop = loops<T>().max_pool;
  parallel_for(out.size / row_size, kThreadElements * rows / image_size,
               [&](std::int64_t begin, std::int64_t end) {
                 for (std::int64_t row = begin; row < end; ++row) {
                   loop(geometry, row % rows, elements<T>(images, row / rows * image_size),
                        elements<T>(out, row * row_size));
                 }
               });
}

template <class T>
void max_pool_backward_as(const ArrayView& d_images, const ArrayView& images,
                          const ArrayView& d_out, const WindowAttributes& windows) {
  const PoolGeometry geometry = geometry_of(d_out, windows);
  const std::int64_t rows = geometry.down.windows;
  const std::int64_t image_size = images.size / images.shape[0];
  const std::int64_t row_size = geometry.across.windows * geometry.channels;
  const auto loop = loops<T>().max_pool_backward;
  // Windows may overlap, so one thread takes a whole image.
  parallel_for(images.shape[0], kThreadElements / image_size,
               [&](std::int64_t begin, std::int64_t end) {
                 for (std::int64_t image = begin; image < end; ++image) {
                   T* d_image = elements<T>(d_images, image * image_size);
                   std::fill_n(d_image, image_size, T{0});
                   for (std::int64_t row = 0; row < rows; ++row) {
                     loop(geometry, row, elements<T>(images, image * image_size),
                          elements<T>(d_out, (image * rows + row) * row_size), d_image);
                   }
                 }
               });
}

template <class T>
CentredRows<T> part_of(CentredRows<T> rows, std::int64_t begin, std::int64_t end) {
  rows.x += begin * rows.channels;
  rows.d = rows.d != nullptr ? rows.d + begin * rows.channels : nullptr;
  rows.count = end - begin;
  return rows;
}

/// The sums of `ChannelLoops::sum_rows`.
template <class T>
std::vector<double> channel_sums(const CentredRows<T>& rows) {
  // The sums move to float64 after this many rows, which bounds their error.
  constexpr std::int64_t kBlockRows = 64;
  const auto width = static_cast<std::size_t>(3 * rows.channels);
  const int parts = part_count(rows.count, kThreadElements / rows.channels);
  const auto loop = loops<T>().sum_rows;
  std::vector<std::vector<double>> totals(static_cast<std::size_t>(parts));
  parallel_parts(parts, [&](int part) {
    std::vector<T> sums(width);
    std::vector<double> total(width);
    const std::int64_t end = part_begin(rows.count, parts, part + 1);
    for (std::int64_t row = part_begin(rows.count, parts, part); row < end; row += kBlockRows) {
      loop(part_of(rows, row, std::min(row + kBlockRows, end)), sums.data());
      std::ranges::transform(total, sums, total.begin(), std::plus<double>());
    }
    totals[static_cast<std::size_t>(part)] = std::move(total);
  });
  for (const std::vector<double>& more : std::span(totals).subspan(1)) {
    std::ranges::transform(totals[0], more, totals[0].begin(), std::plus<double>());
  }
  return std::move(totals[0]);
}

/// The factors of `ChannelLoops::scale_rows`.
template <class T>
struct Line {
  explicit Line(std::size_t channels) : slope(channels), offset(channels), gain(channels) {}

  void apply(const CentredRows<T>& rows, T* out) const {
    const auto loop = loops<T>().scale_rows;
    parallel_for(rows.count, kThreadElements / rows.channels,
                 [&](std::int64_t begin, std::int64_t end) {
                   loop(part_of(rows, begin, end), slope.data(), offset.data(), gain.data(),
                        out + begin * rows.channels);
                 });
  }

  std::vector<T> slope;
  std::vector<T> offset;
  std::vector<T> gain;
};

template <class T>
bool is_within_range(double squares) {
  return squares <= formula::SquareRange<T>::kLimit &&
         squares >= 1 / formula::SquareRange<T>::kLimit;
}

template <class T>
bool batch_norm_as(Views outputs, Views inputs, double eps) {
  const T* scale = elements<T>(inputs[1]);
  const T* bias = elements<T>(inputs[2]);
  T* mean = elements<T>(outputs[1]);
  T* deviation = elements<T>(outputs[2]);
  const auto channels = static_cast<std::size_t>(inputs[1].size);
  std::vector<T> centre(channels);
  const CentredRows<T> rows{elements<T>(inputs[0]), nullptr, centre.data(), inputs[0].shape[0],
                            inputs[1].size};
  const auto count = static_cast<double>(rows.count);

  // The second pass measures from the first one's mean, so that a large mean costs no digits.
  std::vector<double> sums = channel_sums(rows);
  for (std::size_t i = 0; i < channels; ++i) {
    centre[i] = static_cast<T>(sums[i] / count);
  }
  sums = channel_sums(rows);
  Line<T> line(channels);
  for (std::size_t i = 0; i < channels; ++i) {
    const double shift = sums[i] / count;
    const double spread = std::max(sums[channels + i] / count - shift * shift, 0.0);
    if (!is_within_range<T>(spread + eps)) {
      return false;
    }
    const double slope = scale[i] / std::sqrt(spread + eps);
    mean[i] = static_cast<T>(centre[i] + shift);
    deviation[i] = static_cast<T>(std::sqrt(spread));
    line.slope[i] = static_cast<T>(slope);
    line.offset[i] = static_cast<T>(bias[i] - slope * shift);
  }
  line.apply(rows, elements<T>(outputs[0]));
  return true;
}

template <class T>
bool batch_norm_backward_as(Views outputs, Views inputs, double eps) {
  const T* scale = elements<T>(inputs[2]);
  const T* deviation = elements<T>(inputs[4]);
  T* d_scale = elements<T>(outputs[1]);
  T* d_bias = elements<T>(outputs[2]);
  const auto channels = static_cast<std::size_t>(inputs[2].size);
  const CentredRows<T> rows{elements<T>(inputs[1]), elements<T>(inputs[0]), elements<T>(inputs[3]),
                            inputs[1].shape[0], inputs[2].size};
  const auto count = static_cast<double>(rows.count);
  const std::vector<double> sums = channel_sums(rows);
  Line<T> line(channels);
  for (std::size_t i = 0; i < channels; ++i) {
    const double squares = double{deviation[i]} * deviation[i] + eps;
    if (!is_within_range<T>(squares)) {
      return false;
    }
    const double inverse = 1 / std::sqrt(squares);
    // What the mean lost when it was rounded.
    const double shift = sums[i] / count;
    const double along_ones = sums[2 * channels + i];
    const double along_unit = (sums[channels + i] - shift * along_ones) * inverse;
    const double gain = scale[i] * inverse;
    const double slope = -gain * inverse * along_unit / count;
    d_scale[i] = static_cast<T>(along_unit);
    d_bias[i] = static_cast<T>(along_ones);
    line.gain[i] = static_cast<T>(gain);
    line.slope[i] = static_cast<T>(slope);
    line.offset[i] = static_cast<T>(-gain * along_ones / count - slope * shift);
  }
  line.apply(rows, elements<T>(outputs[0]));
  return true;
}

/// Group norm of one example after another.
template <class T>
class GroupNorm {
 public:
  GroupNorm(const ArrayView& x, double eps)
      : rows_(x.shape[x.rank - 3]),
        width_(static_cast<std::size_t>(x.shape[x.rank - 1])),
        groups_(static_cast<std::size_t>(x.shape[x.rank - 2])),
        channels_(groups_.size() * width_),
        count_(static_cast<double>(rows_) * static_cast<double>(width_)),
        eps_(eps),
        centre_(channels_),
        line_(channels_) {}

  bool forward(Views outputs, Views inputs, std::int64_t example) {
    const CentredRows<T> rows = rows_of(inputs[0], example);
    if (!measure(rows)) {
      return false;
    }
    const T* scale = elements<T>(inputs[1], example * rows.channels);
    const T* bias = elements<T>(inputs[2], example * rows.channels);
    for_each_group([&](const Group& group, std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i) {
        const double slope = scale[i] * group.inverse_deviation;
        line_.slope[i] = static_cast<T>(slope);
        line_.offset[i] = static_cast<T>(bias[i] - slope * group.shift);
      }
    });
    line_.apply(rows, elements<T>(outputs[0], example * rows_ * rows.channels));
    return true;
  }

  bool backward(Views outputs, Views inputs, std::int64_t example) {
    CentredRows<T> rows = rows_of(inputs[1], example);
    if (!measure(rows)) {
      return false;
    }
    rows.d = rows_of(inputs[0], example).x;
    const std::vector<double> sums = channel_sums(rows);
    const T* scale = elements<T>(inputs[2], example * rows.channels);
    T* d_scale = elements<T>(outputs[1], example * rows.channels);
    T* d_bias = elements<T>(outputs[2], example * rows.channels);
    for_each_group([&](const Group& group, std::size_t begin, std::size_t end) {
      const double inverse = group.inverse_deviation;
      double slope = 0;
      double offset = 0;
      for (std::size_t i = begin; i < end; ++i) {
        const double along_ones = sums[2 * channels_ + i];
        const double along_unit = (sums[channels_ + i] - group.shift * along_ones) * inverse;
        const double gain = scale[i] * inverse;
        d_scale[i] = static_cast<T>(along_unit);
        d_bias[i] = static_cast<T>(along_ones);
        line_.gain[i] = static_cast<T>(gain);
        slope -= gain * inverse * along_unit;
        offset -= gain * along_ones;
      }
      std::fill_n(&line_.slope[begin], width_, static_cast<T>(slope / count_));
      std::fill_n(&line_.offset[begin], width_,
                  static_cast<T>((offset - slope * group.shift) / count_));
    });
    line_.apply(rows, elements<T>(outputs[0], example * rows_ * rows.channels));
    return true;
  }

 private:
  struct Group {
    /// The mean minus the centre.
    double shift = 0;
    double variance = 0;
    double inverse_deviation = 0;
  };

  template <std::invocable<Group&, std::size_t, std::size_t> Visit>
  void for_each_group(const Visit& visit) {
    for (std::size_t i = 0; i < groups_.size(); ++i) {
      visit(groups_[i], i * width_, (i + 1) * width_);
    }
  }

  CentredRows<T> rows_of(const ArrayView& array, std::int64_t example) const {
    const auto channels = static_cast<std::int64_t>(channels_);
    return {elements<T>(array, example * rows_ * channels), nullptr, centre_.data(), rows_,
            channels};
  }

  /// One pass is enough if the centres lie within a deviation of the means. Otherwise the variance
  /// has lost digits, and a second pass measures from the means that the first one found.
  bool measure(const CentredRows<T>& rows) {
    constexpr std::int64_t kSampleRows = 16;
    std::ranges::fill(centre_, 0);
    take_moments(part_of(rows, 0, std::min(rows_, kSampleRows)));
    for (int pass = 0; pass < 2; ++pass) {
      for_each_group([&](const Group& group, std::size_t begin, std::size_t /*end*/) {
        std::fill_n(&centre_[begin], width_, static_cast<T>(centre_[begin] + group.shift));
      });
      take_moments(rows);
      if (std::ranges::all_of(groups_, [](const Group& group) {
            return group.shift * group.shift <= group.variance;
          })) {
        break;
      }
    }
    for (Group& group : groups_) {
      if (!is_within_range<T>(group.variance + eps_)) {
        return false;
      }
      group.inverse_deviation = 1 / std::sqrt(group.variance + eps_);
    }
    return true;
  }

  void take_moments(const CentredRows<T>& rows) {
    const std::vector<double> sums = channel_sums(rows);
    const double count = static_cast<double>(rows.count) * static_cast<double>(width_);
    for_each_group([&](Group& group, std::size_t begin, std::size_t end) {
      const auto mean_of = [&](const double* row) {
        return std::reduce(row + begin, row + end) / count;
      };
      group.shift = mean_of(sums.data());
      group.variance = std::max(mean_of(&sums[channels_]) - group.shift * group.shift, 0.0);
    });
  }

  std::int64_t rows_;
  std::size_t width_;
  std::vector<Group> groups_;
  std::size_t channels_;
  double count_;
  double eps_;
  std::vector<T> centre_;
  Line<T> line_;
};

template <class T, bool (GroupNorm<T>::*Pass)(Views, Views, std::int64_t)>
void for_each_example(Views outputs, Views inputs, double eps, std::span<bool> is_done) {
  const std::int64_t examples = std::ssize(is_done);
  // With fewer examples than threads, the threads share the rows of each.
  const std::int64_t grain =
      examples < num_threads() ? examples : kThreadElements * examples / inputs[0].size;
  parallel_for(examples, grain, [&](std::int64_t begin, std::int64_t end) {
    GroupNorm<T> norm(inputs[0], eps);
    for (std::int64_t example = begin; example < end; ++example) {
      is_done[static_cast<std::size_t>(example)] = (norm.*Pass)(outputs, inputs, example);
    }
  });
}

}  // namespace

void group_norm(Views outputs, Views inputs, double eps, std::span<bool> is_done) {
  (inputs[0].dtype == float64
       ? for_each_example<double, &GroupNorm<double>::forward>
       : for_each_example<float, &GroupNorm<float>::forward>)(outputs, inputs, eps, is_done);
}

void group_norm_backward(Views outputs, Views inputs, double eps, std::span<bool> is_done) {
  (inputs[0].dtype == float64
       ? for_each_example<double, &GroupNorm<double>::backward>
       : for_each_example<float, &GroupNorm<float>::backward>)(outputs, inputs, eps, is_done);
}

void max_pool(const ArrayView& out, const ArrayView& images, const WindowAttributes& windows) {
  (out.dtype == float64 ? max_pool_as<double> : max_pool_as<float>)(out, images, windows);
}

void max_pool_backward(const ArrayView& d_images, const ArrayView& images, const ArrayView& d_out,
                       const WindowAttributes& windows) {
  (images.dtype == float64 ? max_pool_backward_as<double>
                           : max_pool_backward_as<float>)(d_images, images, d_out, windows);
}

bool batch_norm(Views outputs, Views inputs, double eps) {
  return (inputs[0].dtype == float64 ? batch_norm_as<double> : batch_norm_as<float>)(outputs,
                                                                                     inputs, eps);
}

bool batch_norm_backward(Views outputs, Views inputs, double eps) {
  return (inputs[0].dtype == float64 ? batch_norm_backward_as<double>
                                     : batch_norm_backward_as<float>)(outputs, inputs, eps);
}

}  // namespace tendril::detail::cpu
