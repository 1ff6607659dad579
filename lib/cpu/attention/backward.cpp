// The backward pass. It computes each tile of scores again, and from it the terms of all the
// cotangents. Each thread has a fixed run of the tasks, so every sum has a fixed order.

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>

#include "cpu/attention/attention.hpp"
#include "cpu/attention/bias_gradient.hpp"
#include "cpu/attention/key_tile.hpp"
#include "cpu/attention/schedule.hpp"

namespace tendril::detail::cpu {
namespace attention {
namespace {

/// How many queries the products for the keys and values sum over at once. Panels fill it evenly.
template <class T>
constexpr std::int64_t kBlock = kPanelRowBytes / sizeof(T);

/// What the forward pass gave, and the cotangents. Those that are not wanted are absent.
struct Arrays {
  Planes result;
  Planes log_sum_exp;
  Planes d_result;
  std::optional<Planes> d_q{};
  std::optional<Planes> d_k{};
  std::optional<Planes> d_v{};
  std::vector<ArrayView> d_biases{};
};

/// The cotangent of one key head's keys, or of its values, as far as one thread has summed it.
template <class T>
struct HeadSums {
  Plane target{};
  /// Empty if it is not wanted.
  Buffer<T> rows{};

  void reset(const std::optional<Planes>& cotangent, const Index& head, std::int64_t size) {
    if (cotangent) {
      target = cotangent->at(head);
      rows.assign(size, 0);
    }
  }

  void add(const HeadSums& other) {
    std::ranges::transform(rows, other.rows, rows.begin(), std::plus{});
  }

  void write(std::int64_t keys, std::int64_t width) {
    if (!rows.empty()) {
      copy_plane(target, plane_of(rows.data(), std::ssize(rows) / keys), keys, width);
    }
  }
};

template <class T>
struct KeySums {
  std::int64_t unit = -1;
  HeadSums<T> keys{};
  HeadSums<T> values{};

  void write(const Problem<T>& problem) {
    keys.write(problem.keys, problem.width);
    values.write(problem.keys, problem.value_width);
  }
};

/// The vectors of a span of queries, both as rows of whole vectors and transposed.
template <class T>
struct SpanVectors {
  SpanVectors(std::int64_t width, std::int64_t lanes, std::int64_t span)
      : row_stride(round_up(width, lanes)),
        column_stride(spread_stride<T>(span)),
        rows(span * row_stride),
        columns(width * column_stride) {}

  void transpose(std::int64_t count) {
    copy_plane(plane_of(columns.data(), column_stride),
               plane_of(rows.data(), row_stride).transposed(), std::ssize(columns) / column_stride,
               count);
  }

  Matrix<T> rows_from(std::int64_t query) const {
    return {&rows[query * row_stride], row_stride, 1};
  }
  Matrix<T> columns_from(std::int64_t query) const { return {&columns[query], column_stride, 1}; }

  std::int64_t row_stride;
  std::int64_t column_stride;
  Buffer<T> rows;
  Buffer<T> columns;
};

template <class T>
class Worker {
 public:
  Worker(const Problem<T>& problem, const PairTerms<T>& pair_terms, const Arrays& arrays,
         std::span<BiasGradient<T>> biases, int part, std::int64_t span)
      : problem_(problem),
        arrays_(arrays),
        biases_(biases),
        part_(part),
        tile_(problem, pair_terms, kBlock<T>),
        q_(problem.depth, problem.loops.lanes, span),
        d_result_(problem.value_width, problem.loops.lanes, span),
        result_(span * std::max<std::int64_t>(problem.value_width, 2)),
        largest_(span),
        mean_(span),
        d_q_(q_.columns.size()),
        weights_(tile_.capacity() * kStride),
        d_scores_(weights_.size()),
        d_keys_(tile_.capacity() * q_.row_stride),
        d_values_(tile_.capacity() * d_result_.row_stride) {}

  void reset(KeySums<T>& sums, const Task& task) const {
    sums.unit = task.unit;
    sums.keys.reset(arrays_.d_k, task.head, problem_.keys * q_.row_stride);
    sums.values.reset(arrays_.d_v, task.head, problem_.keys * d_result_.row_stride);
  }

  void run(const Task& task, KeySums<T>& sums) {
    read(task);
    std::ranges::fill(d_q_, 0);
    for (tile_.start(task.head, task.queries); tile_.advance();) {
      std::fill_n(d_keys_.data(), tile_.rows() * q_.row_stride, 0);
      std::fill_n(d_values_.data(), tile_.rows() * d_result_.row_stride, 0);
      for (std::int64_t block = 0; block * kBlock<T> < task.queries.size(); ++block) {
        run_block(task.head, task.queries.part(block, kBlock<T>), block * kBlock<T>);
      }
      add_tile(sums.keys.rows, d_keys_, q_.row_stride);
      add_tile(sums.values.rows, d_values_, d_result_.row_stride);
    }
    if (arrays_.d_q) {
      problem_.apply_scale(d_q_.data(), q_.column_stride, problem_.width, task.queries.size());
      copy_plane(arrays_.d_q->at(task.head).from(task.queries.begin),
                 plane_of(d_q_.data(), q_.column_stride).transposed(), task.queries.size(),
                 problem_.width);
    }
  }

 private:
  static constexpr std::int64_t kStride = spread_stride<T>(kBlock<T>);

  /// The division by each query's total moves into the cotangent, out of the loop over the scores.
  void read(const Task& task) {
    const std::int64_t count = task.queries.size();
    const std::int64_t width = problem_.value_width;
    const auto read_rows = [&](T* to, std::int64_t stride, const Planes& from, std::int64_t size) {
      copy_plane(plane_of(to, stride), from.at(task.head).from(task.queries.begin), count, size);
    };
    read_rows(d_result_.rows.data(), d_result_.row_stride, arrays_.d_result, width);
    read_rows(result_.data(), 2, arrays_.log_sum_exp, 2);
    for (std::int64_t i = 0; i < count; ++i) {
      largest_[i] = result_[2 * i];
      T* const d = &d_result_.rows[i * d_result_.row_stride];
      std::transform(d, d + width, d,
                     [share = share_of(result_[2 * i + 1])](T one) { return one * share; });
    }
    read_rows(result_.data(), width, arrays_.result, width);
    for (std::int64_t i = 0; i < count; ++i) {
      const T* const d = &d_result_.rows[i * d_result_.row_stride];
      mean_[i] = std::transform_reduce(d, d + width, &result_[i * width], T{0});
    }
    d_result_.transpose(count);
    problem_.read_queries(q_.rows.data(), q_.row_stride, task.head, task.queries);
    q_.transpose(count);
  }

  /// `offset` is where the queries start in their span.
  void run_block(const Index& head, Range queries, std::int64_t offset) {
    const Range rows = tile_.face(queries);
    if (rows.empty()) {
      return;
    }
    const std::int64_t width = problem_.loops.panel_width;
    for (std::int64_t panel = 0; panel * width < queries.size(); ++panel) {
      run_panel(queries.part(panel, width), panel * width, offset + panel * width);
    }
    const Matrix<T> d_scores{d_scores_.data(), kStride, 1};
    for (BiasGradient<T>& bias : biases_) {
      bias.add(part_, head, queries, tile_.first_key(), tile_.positions() + rows.begin, d_scores,
               rows.size());
    }
    const auto add_product = [&](Buffer<T>& to, const Matrix<T>& a, const Matrix<T>& b) {
      problem_.multiply_packed({&to[rows.begin * b.row_stride], b.row_stride, a, b, rows.size(),
                                b.row_stride, queries.size()},
                               true);
    };
    if (arrays_.d_k) {
      add_product(d_keys_, d_scores, q_.rows_from(offset));
    }
    if (arrays_.d_v) {
      add_product(d_values_, {weights_.data(), kStride, 1}, d_result_.rows_from(offset));
    }
  }

  /// The queries start at `column` in their block, and at `offset` in their span.
  void run_panel(Range queries, std::int64_t column, std::int64_t offset) {
    const ScorePanel<T> panel = tile_.panel(queries, &weights_[column], kStride);
    T* const d = &d_scores_[column];
    problem_.multiply_packed({panel.products, kStride, tile_.keys(), q_.columns_from(offset),
                              panel.keys, panel.columns, problem_.depth},
                             false);
    problem_.multiply_packed({d, kStride, tile_.values(), d_result_.columns_from(offset),
                              panel.keys, panel.columns, problem_.value_width},
                             false);
    problem_.loops.differentiate_panel(panel, d, &largest_[offset], &mean_[offset]);
    if (arrays_.d_q) {
      problem_.multiply_packed(
          {&d_q_[offset], q_.column_stride, tile_.keys().transposed(), Matrix<T>{d, kStride, 1},
           problem_.depth, panel.columns, panel.keys},
          true);
    }
  }

  void add_tile(Buffer<T>& sums, const Buffer<T>& rows, std::int64_t stride) const {
    if (!sums.empty()) {
      problem_.loops.add_rows(&sums[tile_.first_key() * stride], stride, tile_.positions(),
                              rows.data(), stride, tile_.rows(), stride);
    }
  }

  const Problem<T>& problem_;
  const Arrays& arrays_;
  std::span<BiasGradient<T>> biases_;
  int part_;
  KeyTile<T> tile_;

  // Of a span.
  SpanVectors<T> q_;
  SpanVectors<T> d_result_;
  Buffer<T> result_;
  Buffer<T> largest_;
  /// The mean of the weights' cotangents under the softmax.
  Buffer<T> mean_;
  Buffer<T> d_q_;

  // Of a tile.
  Buffer<T> weights_;
  Buffer<T> d_scores_;
  Buffer<T> d_keys_;
  Buffer<T> d_values_;
};

template <class T>
std::vector<BiasGradient<T>> plan_biases(const Problem<T>& problem, const Arrays& arrays,
                                         const Schedule& schedule, int parts) {
  std::vector<BiasGradient<T>> biases;
  for (const ArrayView& output : arrays.d_biases) {
    BiasGradient<T>& bias = biases.emplace_back(problem, output, kBlock<T>, parts);
    for (int part = 0; part < parts; ++part) {
      const Range tasks = schedule.share(part, parts);
      for (std::int64_t task = tasks.begin; task < tasks.end; ++task) {
        bias.expect(part, schedule.task(task).head);
      }
    }
  }
  return biases;
}

/// Every thread holds sums of its own, so there are only as many as `bytes` have room for.
template <class T>
int affordable_parts(const Problem<T>& problem, const Arrays& arrays, const Schedule& schedule,
                     double bytes) {
  const std::int64_t lanes = problem.loops.lanes;
  const std::int64_t row = round_up(problem.depth, lanes) + round_up(problem.value_width, lanes);
  int parts = problem.threads_for(schedule.task_count());
  for (; parts > 1; parts = parts * 3 / 4) {
    // A key head that threads divide among them has sums in each.
    const std::int64_t sums = parts + std::min<std::int64_t>(parts, problem.k.grid().count()) - 1;
    // A worker holds the span and the tile three times over at most.
    double needed = static_cast<double>(sums * problem.keys * row * sizeof(T)) +
                    3 * parts * problem.workspace_bytes(schedule.span(), kBlock<T> / 2);
    for (const BiasGradient<T>& bias : plan_biases(problem, arrays, schedule, parts)) {
      needed += bias.expected_bytes();
    }
    if (needed <= bytes) {
      break;
    }
  }
  return parts;
}

/// Adds up the sums of each key head that several threads had a part in.
template <class T>
void write_divided(const Problem<T>& problem, std::span<std::vector<KeySums<T>>> by_part) {
  KeySums<T>* open = nullptr;
  for (std::vector<KeySums<T>>& unfinished : by_part) {
    for (KeySums<T>& sums : unfinished) {
      if (open != nullptr && open->unit == sums.unit) {
        open->keys.add(sums.keys);
        open->values.add(sums.values);
        continue;
      }
      if (open != nullptr) {
        open->write(problem);
      }
      open = &sums;
    }
  }
  if (open != nullptr) {
    open->write(problem);
  }
}

template <class T>
void backward(const Problem<T>& problem, const Arrays& arrays, double bytes) {
  const Schedule schedule(problem.k.grid(), problem.group, problem.queries, kBlock<T>,
                          arrays.d_biases);
  const int parts = affordable_parts(problem, arrays, schedule, bytes);
  const PairTerms<T> pair_terms(problem);
  std::vector<BiasGradient<T>> biases = plan_biases(problem, arrays, schedule, parts);
  std::vector<std::vector<KeySums<T>>> unfinished(parts);
  parallel_parts(parts, [&](int part) {
    for (BiasGradient<T>& bias : biases) {
      bias.allocate(part);
    }
    Worker<T> worker(problem, pair_terms, arrays, biases, part, schedule.span());
    const Range tasks = schedule.share(part, parts);
    KeySums<T> sums;
    for (std::int64_t next = tasks.begin; next < tasks.end;) {
      const Range unit = schedule.unit_of(next);
      worker.reset(sums, schedule.task(next));
      for (; next < std::min(unit.end, tasks.end); ++next) {
        worker.run(schedule.task(next), sums);
      }
      if (unit.begin >= tasks.begin && unit.end <= tasks.end) {
        sums.write(problem);
      } else {
        unfinished[part].push_back(std::exchange(sums, {}));
      }
    }
  });
  write_divided<T>(problem, unfinished);
  for (BiasGradient<T>& bias : biases) {
    bias.write();
  }
}

}  // namespace
}  // namespace attention

void attend_backward(std::span<const ArrayView> outputs, std::span<const ArrayView> inputs,
                     const backend::AttentionAttributes& attributes) {
  using namespace attention;
  if (!has_scores(inputs)) {
    std::ranges::for_each(outputs, clear);
    return;
  }
  const std::span<const ArrayView> saved = inputs.last(3);
  const std::span<const ArrayView> operands = inputs.first(inputs.size() - 3);
  const int head_axis = inputs[0].rank - 2;
  const std::int64_t group = inputs[0].shape[head_axis] / inputs[1].shape[head_axis];
  Arrays arrays{Planes::of_vectors(saved[0]), Planes::of_scores(saved[1]),
                Planes::of_vectors(saved[2])};
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const ArrayView& output = outputs[i];
    if (const std::int64_t input = attributes.wanted[i]; input == 0) {
      arrays.d_q = Planes::of_vectors(output);
    } else if (input <= 2) {
      (input == 1 ? arrays.d_k : arrays.d_v) = Planes::of_vectors(output, group);
    } else if (output.shape[output.rank - 1] > 1) {
      arrays.d_biases.push_back(output);
    } else {
      // A softmax does not notice what is added to all its scores.
      clear(output);
    }
  }

  if (inputs[0].dtype == float64) {
    backward(Problem<double>(operands, attributes), arrays, spare_bytes(inputs, outputs));
  } else {
    backward(Problem<float>(operands, attributes), arrays, spare_bytes(inputs, outputs));
  }
}

}  // namespace tendril::detail::cpu
