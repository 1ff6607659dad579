#include "cpu/fft/plan.hpp"

#include <algorithm>
#include <mutex>
#include <numbers>

#include "base/fork_safe_mutex.hpp"
#include "base/pool.hpp"
#include "cpu/runtime/kernel_table.hpp"
#include "cpu/runtime/parallel.hpp"

namespace tendril::detail::cpu {
namespace {

constexpr std::int64_t kElementsPerThread = 4096;
/// A lone line is split from this length on, and any line beyond the next.
constexpr std::int64_t kShortestSplit = 64;
constexpr std::int64_t kLongestInLanes = 448;
/// Columns would have to be copied to be split.
constexpr std::int64_t kLongestColumn = 4096;
constexpr std::size_t kKeptPlans = 32;
constexpr std::int64_t kKeptElements = 1 << 22;

/// The powers of exp(-2 pi i / order), each the product of two exact ones.
class Roots {
 public:
  explicit Roots(std::int64_t order) : step_(static_cast<std::int64_t>(std::sqrt(order)) + 1) {
    const auto root = [order](std::int64_t k) {
      // Quarter turns are taken out, so that 1, i, -1 and -i are exact.
      const std::int64_t quarters = (8 * k + order) / (2 * order);
      auto z = std::polar(1.0L, -std::numbers::pi_v<long double> / 2 *
                                    static_cast<long double>(4 * k - quarters * order) /
                                    static_cast<long double>(order));
      for (std::int64_t i = 0; i < quarters % 4; ++i) {
        z = {z.imag(), -z.real()};
      }
      return z;
    };
    step_ = order <= 2 * kLongestColumn ? 1 : step_;
    for (std::int64_t k = 0; k < step_; ++k) {
      fine_.push_back(root(k));
    }
    for (std::int64_t k = 0; k < order; k += step_) {
      coarse_.push_back(root(k));
    }
  }

  template <class T>
  std::complex<T> at(std::int64_t k) const {
    return std::complex<T>(times(coarse_[k / step_], fine_[k % step_]));
  }

 private:
  std::int64_t step_;
  std::vector<std::complex<long double>> coarse_;
  std::vector<std::complex<long double>> fine_;
};

/// Divides the radices out of `rest`, which leaves its large prime factors.
std::vector<int> radices_of(std::int64_t& rest) {
  std::vector<int> radices;
  for (; rest % 4 == 0; rest /= 4) {
    radices.push_back(4);
  }
  for (int radix = 2; radix <= std::min<std::int64_t>(rest, kLargestRadix); ++radix) {
    for (; rest % radix == 0; rest /= radix) {
      radices.push_back(radix);
    }
  }
  return radices;
}

bool is_smooth(std::int64_t length) {
  radices_of(length);
  return length == 1;
}

/// The least length from `least` on that is a power of two times a small odd number.
std::int64_t quick_length(std::int64_t least) {
  std::int64_t best = INT64_MAX;
  for (std::int64_t length : {1, 3, 5, 9, 15, 25}) {
    for (length *= 16; length < least; length *= 2) {
    }
    best = std::min(best, length);
  }
  return best;
}

template <class T>
void run_lines(const FftLines<T>& lines, std::int64_t begin, std::int64_t end) {
  if constexpr (std::same_as<T, float>) {
    kernels().fft->single(lines, begin, end);
  } else {
    kernels().fft->twice(lines, begin, end);
  }
}

template <class T>
void share_lines(const FftLines<T>& lines, std::int64_t count, int lanes) {
  parallel_for((count + lanes - 1) / lanes, kElementsPerThread / (lanes * lines.length),
               [&](std::int64_t begin, std::int64_t end) {
                 run_lines(lines, begin * lanes, std::min(end * lanes, count));
               });
}

}  // namespace

bool fits_lanes(std::int64_t length) { return length <= kLongestColumn && is_smooth(length); }

template <std::floating_point T>
std::shared_ptr<const FftPlan<T>> FftPlan<T>::of(std::int64_t length) {
  // The most recent comes first. The list is never destroyed, since a thread may outlive main.
  static auto& kept = *new std::vector<std::shared_ptr<const FftPlan>>;
  ForkSafeMutex<FftPlan> mutex;
  const int lanes = kernels().fft->vector_bytes / static_cast<int>(sizeof(T));
  {
    const std::lock_guard lock(mutex);
    const auto found = std::ranges::find_if(
        kept, [&](const auto& plan) { return plan->length_ == length && plan->lanes_ == lanes; });
    if (found != kept.end()) {
      std::rotate(kept.begin(), found, found + 1);
      return kept.front();
    }
  }
  std::shared_ptr<const FftPlan> plan(new FftPlan(length, lanes));
  std::vector<std::shared_ptr<const FftPlan>> next{plan};
  const std::lock_guard lock(mutex);
  std::int64_t total = length;
  for (const auto& other : kept) {
    if (total + other->length_ <= kKeptElements && next.size() < kKeptPlans) {
      total += next.emplace_back(other)->length_;
    }
  }
  kept.swap(next);
  return plan;
}

template <std::floating_point T>
FftPlan<T>::FftPlan(std::int64_t length, int lanes) : length_(length), lanes_(lanes) {
  const Roots roots(2 * length);
  for (std::int64_t k = 0; k <= length / 2; ++k) {
    half_roots_.push_back(roots.at<T>(k));
  }
  std::int64_t rest = length;
  radices_ = radices_of(rest);
  if (rest > 1) {
    padded_ = of(quick_length(2 * length - 1));
    const std::int64_t size = padded_->length_;
    std::vector<Complex> wrapped(size);
    for (std::int64_t k = 0, square = 0; k < length;
         square = (square + 2 * k++ + 1) % (2 * length)) {
      wrapped[k] = wrapped[(size - k) % size] = std::conj(chirp_.emplace_back(roots.at<T>(square)));
    }
    chirp_spectrum_.resize(size);
    padded_->transform(
        {wrapped.data(), chirp_spectrum_.data(), size, 1, false, 1 / static_cast<T>(size)});
    return;
  }
  // A long line may be a factor of a far longer one.
  for (std::int64_t k = 0; k < length && length <= 1 << 19; ++k) {
    roots_.push_back(roots.at<T>(2 * k));
  }
  if (length < kShortestSplit) {
    return;
  }
  auto height = static_cast<std::int64_t>(std::sqrt(length));
  while (length % height != 0) {
    --height;
  }
  const std::int64_t width = length / height;
  columns_ = of(height);
  rows_ = of(width);
  twiddles_.resize(2 * height * ((width + lanes - 1) / lanes * lanes));
  for (std::int64_t column = 0; column < width; ++column) {
    for (std::int64_t row = 0; row < height; ++row) {
      const Complex twiddle = roots.at<T>(2 * row * column);
      const std::int64_t place = 2 * (column / lanes * height + row) * lanes + column % lanes;
      twiddles_[place] = twiddle.real();
      twiddles_[place + lanes] = twiddle.imag();
    }
  }
}

template <std::floating_point T>
FftLines<T> FftPlan<T>::lines(const Complex* in, Complex* out, bool is_inverse, T scale) const {
  return {length_,
          radices_,
          reinterpret_cast<const T*>(roots_.data()),
          reinterpret_cast<const T*>(in),
          1,
          1,
          reinterpret_cast<T*>(out),
          1,
          1,
          is_inverse,
          scale};
}

template <std::floating_point T>
void FftPlan<T>::transform_columns(const Complex* in, Complex* out, std::int64_t outer,
                                   std::int64_t width, bool is_inverse, T scale) const {
  const std::int64_t area = length_ * width;
  // Threads share the matrices, or else the columns of each.
  parallel_for(outer, std::max<std::int64_t>(kElementsPerThread / area, 4),
               [&](std::int64_t begin, std::int64_t end) {
                 for (std::int64_t i = begin; i < end; ++i) {
                   FftLines<T> columns = lines(in + i * area, out + i * area, is_inverse, scale);
                   columns.in_stride = columns.out_stride = width;
                   share_lines(columns, width, lanes_);
                 }
               });
}

/// The first step writes the columns as rows, so the second leaves the results in order.
template <std::floating_point T>
void FftPlan<T>::in_two_steps(const Complex* in, Complex* out, bool is_inverse, T scale) const {
  FftLines<T> first = columns_->lines(in, out, is_inverse, 1);
  first.in_stride = rows_->length_;
  first.out_distance = columns_->length_;
  first.twiddles = twiddles_.data();
  share_lines(first, rows_->length_, lanes_);
  rows_->transform_columns(out, out, 1, columns_->length_, is_inverse, scale);
}

template <std::floating_point T>
void FftPlan<T>::by_convolution(const Rows& rows) const {
  const std::int64_t size = padded_->length_;
  const std::int64_t most =
      std::min<std::int64_t>(rows.count, size <= kLongestInLanes ? lanes_ : 1);
  const Scratch memory(static_cast<std::size_t>(2 * most * size) * sizeof(Complex));
  auto* const signal = memory.as<Complex>();
  Complex* const spectrum = signal + most * size;
  const T sign = rows.is_inverse ? -1 : 1;
  for (std::int64_t first = 0; first < rows.count; first += most) {
    const std::int64_t count = std::min(most, rows.count - first);
    for (std::int64_t row = 0; row < count; ++row) {
      const Complex* const in = rows.in + (first + row) * length_;
      for (std::int64_t k = 0; k < length_; ++k) {
        signal[row * size + k] = times(Complex(in[k].real(), sign * in[k].imag()), chirp_[k]);
      }
      std::fill_n(signal + row * size + length_, size - length_, Complex());
    }
    padded_->transform({signal, spectrum, size, count, false, 1});
    for (Complex* row = spectrum; row < spectrum + count * size; row += size) {
      std::transform(row, row + size, chirp_spectrum_.begin(), row,
                     [](Complex a, Complex b) { return times(a, b); });
    }
    padded_->transform({spectrum, signal, size, count, true, rows.scale});
    for (std::int64_t row = 0; row < count; ++row) {
      Complex* const out = rows.out + (first + row) * rows.out_distance;
      for (std::int64_t k = 0; k < length_; ++k) {
        const Complex found = times(signal[row * size + k], chirp_[k]);
        out[k] = {found.real(), sign * found.imag()};
      }
    }
  }
}

template <std::floating_point T>
void FftPlan<T>::transform(const Rows& rows) const {
  if (!padded_ && (!columns_ || (length_ <= kLongestInLanes && rows.count >= lanes_))) {
    FftLines<T> all = lines(rows.in, rows.out, rows.is_inverse, rows.scale);
    all.in_distance = length_;
    all.out_distance = rows.out_distance;
    share_lines(all, rows.count, lanes_);
    return;
  }
  parallel_for(rows.count, kElementsPerThread / length_, [&](std::int64_t begin, std::int64_t end) {
    if (padded_) {
      by_convolution({rows.in + begin * length_, rows.out + begin * rows.out_distance,
                      rows.out_distance, end - begin, rows.is_inverse, rows.scale});
    }
    for (std::int64_t row = begin; row < end && !padded_; ++row) {
      in_two_steps(rows.in + row * length_, rows.out + row * rows.out_distance, rows.is_inverse,
                   rows.scale);
    }
  });
}

template class FftPlan<float>;
template class FftPlan<double>;

}  // namespace tendril::detail::cpu
