// The forward pass. A task's result depends on nothing but the task, so threads take them as they
// come.

#include <algorithm>
#include <atomic>
#include <functional>

#include "cpu/attention/attention.hpp"
#include "cpu/attention/key_tile.hpp"

namespace tendril::detail::cpu {
namespace attention {
namespace {

struct Outputs {
  Planes result;
  Planes log_sum_exp;
};

/// Writes the two parts of a log-sum-exp.
template <class T>
void record(T* parts, T largest, T total) {
  parts[0] = total == 0 ? 0 : largest;
  parts[1] = total;
}

/// Calls `worker(task)` for each task, with one `make_worker()` for each thread.
template <class MakeWorker>
void share_out(std::int64_t tasks, int threads, const MakeWorker& make_worker) {
  std::atomic<std::int64_t> next = 0;
  parallel_parts(threads, [&](int /*part*/) {
    auto worker = make_worker();
    for (std::int64_t task = next++; task < tasks; task = next++) {
      worker(task);
    }
  });
}

/// A task is a span of one head's queries, which lie along the lanes.
template <class T>
class SpanWorker {
 public:
  SpanWorker(const Problem<T>& problem, const PairTerms<T>& pair_terms, const Outputs& outputs,
             std::int64_t span)
      : problem_(problem),
        outputs_(outputs),
        span_(span),
        stride_(spread_stride<T>(span)),
        tile_(problem, pair_terms, problem.loops.panel_width),
        queries_(problem.depth * stride_),
        weighted_(problem.value_width * stride_),
        largest_(span),
        total_(span),
        scores_(tile_.capacity() * problem.loops.panel_width) {}

  void operator()(std::int64_t task) {
    // The last spans see the most keys under a causal mask, so they go first.
    const std::int64_t spans = divide_up(problem_.queries, span_);
    const Range span = Range{0, problem_.queries}.part(spans - 1 - task % spans, span_);
    const Index head = problem_.q.grid().at(task / spans);
    copy_plane(plane_of(queries_.data(), stride_),
               problem_.q.at(head).from(span.begin).transposed(), problem_.width, span.size());
    problem_.apply_scale(queries_.data(), stride_, problem_.width, span.size());
    std::ranges::fill(weighted_, 0);
    std::ranges::fill(largest_, kHidden<T>);
    std::ranges::fill(total_, 0);
    const std::int64_t width = problem_.loops.panel_width;
    for (tile_.start(head, span); tile_.advance();) {
      for (std::int64_t panel = 0; panel * width < span.size(); ++panel) {
        absorb(span.part(panel, width), panel * width);
      }
    }
    finish(head, span);
  }

 private:
  void absorb(Range queries, std::int64_t column) {
    if (tile_.face(queries).empty()) {
      return;
    }
    const ScorePanel<T> panel = tile_.panel(queries, scores_.data(), problem_.loops.panel_width);
    T* const weighted = weighted_.data() + column;
    const Matrix<T> transposed{queries_.data() + column, stride_, 1};
    const Matrix<T> weights{panel.products, panel.stride, 1};
    problem_.multiply_packed({panel.products, panel.stride, tile_.keys(), transposed, panel.keys,
                              panel.columns, problem_.depth},
                             false);
    problem_.loops.absorb_panel(
        panel, {&largest_[column], &total_[column], weighted, problem_.value_width, stride_});
    problem_.multiply_packed({weighted, stride_, tile_.values().transposed(), weights,
                              problem_.value_width, panel.columns, panel.keys},
                             true);
  }

  void finish(const Index& head, Range span) {
    T* const parts = reinterpret_cast<T*>(outputs_.log_sum_exp.at(head).from(span.begin).data);
    for (std::int64_t i = 0; i < span.size(); ++i) {
      record(parts + 2 * i, largest_[i], total_[i]);
      total_[i] = share_of(total_[i]);
    }
    for (std::int64_t row = 0; row < problem_.value_width; ++row) {
      T* const sums = &weighted_[row * stride_];
      std::transform(sums, sums + span.size(), total_.data(), sums, std::multiplies{});
    }
    copy_plane(outputs_.result.at(head).from(span.begin),
               plane_of(weighted_.data(), stride_).transposed(), span.size(), problem_.value_width);
  }

  const Problem<T>& problem_;
  const Outputs& outputs_;
  std::int64_t span_;
  std::int64_t stride_;
  KeyTile<T> tile_;
  // Transposed, with a column for each query.
  Buffer<T> queries_;
  Buffer<T> weighted_;
  Buffer<T> largest_;
  Buffer<T> total_;
  Buffer<T> scores_;
};

/// Up to this many queries would leave most lanes idle, and not pay for copying the keys.
constexpr std::int64_t kFewQueries = 4;

/// For few queries, as in decoding. A task is all the queries of some heads that share their keys,
/// each in a row of its own, and the keys are read where they lie.
template <class T>
class RowWorker {
 public:
  static std::int64_t heads_per_task(const Problem<T>& problem) {
    return std::min(problem.group, 2 * kFewQueries / problem.queries);
  }

  static std::int64_t tasks_per_group(const Problem<T>& problem) {
    return divide_up(problem.group, heads_per_task(problem));
  }

  RowWorker(const Problem<T>& problem, const Outputs& outputs)
      : problem_(problem),
        outputs_(outputs),
        pair_terms_(problem, TermSum<T>::Kind::by_pair),
        most_rows_(heads_per_task(problem) * problem.queries),
        tile_(std::min(problem.keys, kTile)),
        key_terms_(heads_per_task(problem), KeyTerms<T>(problem)),
        queries_(most_rows_ * problem.depth),
        weighted_(most_rows_ * problem.value_width),
        added_(weighted_.size()),
        terms_(most_rows_ * tile_),
        scores_(terms_.size()),
        converted_(problem.k.dtype() == dtype_of<T> && problem.width > 0
                       ? 0
                       : tile_ * std::max(problem.depth, problem.value_width)) {}

  void operator()(std::int64_t task) {
    const Range extent = start(task);
    for (std::int64_t tile = 0; tile * tile_ < extent.size(); ++tile) {
      absorb(extent.part(tile, tile_));
    }
    finish();
  }

 private:
  static constexpr std::int64_t kTile = 256;

  /// Gives the keys that any row may see.
  Range start(std::int64_t task) {
    const std::int64_t parts = tasks_per_group(problem_);
    Index head = problem_.k.grid().at(task / parts);
    const Range heads =
        Range{head.back() * problem_.group, (head.back() + 1) * problem_.group}.part(
            task % parts, heads_per_task(problem_));
    heads_.clear();
    rows_ = 0;
    Range extent{problem_.keys, 0};
    for (head.back() = heads.begin; head.back() < heads.end; ++head.back()) {
      problem_.read_queries(&queries_[rows_ * problem_.depth], problem_.depth, head,
                            {0, problem_.queries});
      KeyTerms<T>& terms = key_terms_[heads_.size()];
      terms.select(head);
      extent = joined(extent, terms.extent());
      heads_.push_back(head);
      rows_ += problem_.queries;
    }
    std::ranges::fill(weighted_, 0);
    largest_.fill(kHidden<T>);
    total_.fill(0);
    return extent;
  }

  static Range joined(Range a, Range b) {
    return b.empty() ? a : Range{std::min(a.begin, b.begin), std::max(a.end, b.end)};
  }

  /// Gives the part of `keys` that the row sees, counted from their start.
  Range write_terms(std::int64_t row, Range keys) {
    const std::int64_t head = row / problem_.queries;
    const std::int64_t query = row % problem_.queries;
    T* const terms = &terms_[row * tile_];
    T* const end = terms + keys.size();
    if (pair_terms_.empty()) {
      std::fill(terms, end, 0);
    } else {
      pair_terms_.write(terms, scores_.data(), 1, heads_[head], {query, query + 1}, keys);
    }
    if (const T* const shared = key_terms_[head].terms()) {
      std::transform(terms, end, shared + keys.begin, terms, std::plus{});
    }
    const std::int64_t unseen = query + 1 + problem_.diagonal - keys.begin;
    std::fill(terms + std::clamp<std::int64_t>(unseen, 0, keys.size()), end, kHidden<T>);
    return trimmed(terms, {0, keys.size()});
  }

  /// The other heads lie between one key and the next, and the processor does not fetch across
  /// them.
  static void prefetch(const Plane& plane, std::int64_t rows, std::int64_t width) {
    constexpr std::int64_t kLineBytes = 64;
    const std::int64_t size = itemsize(plane.dtype);
    for (std::int64_t row = 0; row < rows && plane.steps.column == 1; ++row) {
      for (std::int64_t byte = 0; byte < width * size; byte += kLineBytes) {
        __builtin_prefetch(plane.data + row * plane.steps.row * size + byte, 0, 2);
      }
    }
  }

  Matrix<T> read(const Planes& planes, Range keys, std::int64_t width) {
    const Plane plane = planes.at(heads_[0]).from(keys.begin);
    prefetch(plane, keys.size(), width);
    if (converted_.empty()) {
      return {reinterpret_cast<const T*>(plane.data), plane.steps.row,
              width == 1 ? 1 : plane.steps.column};
    }
    if (width == 0) {
      std::ranges::fill(converted_, 0);
    }
    copy_plane(plane_of(converted_.data(), width), plane, keys.size(), width);
    return {converted_.data(), width, 1};
  }

  void absorb(Range tile) {
    Range seen{tile.size(), 0};
    for (std::int64_t row = 0; row < rows_; ++row) {
      seen = joined(seen, write_terms(row, tile));
    }
    if (seen.empty()) {
      return;
    }
    const Range keys{tile.begin + seen.begin, tile.begin + seen.end};
    const std::int64_t width = problem_.value_width;
    const Matrix<T> queries{queries_.data(), problem_.depth, 1};
    problem_.multiply(
        {scores_.data(), tile_, queries, read(problem_.k, keys, problem_.width).transposed(), rows_,
         keys.size(), problem_.depth},
        workspace_.as<T>());
    for (std::int64_t row = 0; row < rows_; ++row) {
      problem_.loops.absorb_row(&scores_[row * tile_], &terms_[row * tile_ + seen.begin],
                                keys.size(),
                                {&largest_[row], &total_[row], &weighted_[row * width], width, 1});
    }
    const Matrix<T> weights{scores_.data(), tile_, 1};
    problem_.multiply(
        {added_.data(), width, weights, read(problem_.v, keys, width), rows_, width, keys.size()},
        workspace_.as<T>());
    std::ranges::transform(weighted_, added_, weighted_.begin(), std::plus{});
  }

  void finish() {
    const std::int64_t width = problem_.value_width;
    for (std::int64_t row = 0; row < rows_; ++row) {
      const Index& head = heads_[row / problem_.queries];
      const std::int64_t query = row % problem_.queries;
      record(reinterpret_cast<T*>(outputs_.log_sum_exp.at(head).from(query).data), largest_[row],
             total_[row]);
      T* const sums = &weighted_[row * width];
      std::transform(sums, sums + width, sums,
                     [share = share_of(total_[row])](T sum) { return sum * share; });
      copy_plane(outputs_.result.at(head).from(query), plane_of(sums, width), 1, width);
    }
  }

  const Problem<T>& problem_;
  const Outputs& outputs_;
  TermSum<T> pair_terms_;
  std::int64_t most_rows_;
  std::int64_t tile_;
  std::vector<KeyTerms<T>> key_terms_;
  std::vector<Index> heads_;
  std::int64_t rows_ = 0;
  std::array<T, 2 * kFewQueries> largest_{};
  std::array<T, 2 * kFewQueries> total_{};
  Buffer<T> queries_;
  Buffer<T> weighted_;
  Buffer<T> added_;
  Buffer<T> terms_;
  Buffer<T> scores_;
  Buffer<T> converted_;
  Scratch workspace_{kSlabBytes};
};

template <class T>
void forward(const Problem<T>& problem, const Outputs& outputs, double bytes) {
  if (problem.queries <= kFewQueries) {
    const std::int64_t tasks = problem.k.grid().count() * RowWorker<T>::tasks_per_group(problem);
    share_out(tasks, problem.threads_for(tasks), [&] { return RowWorker<T>(problem, outputs); });
    return;
  }
  const std::int64_t heads = problem.q.grid().count();
  const std::int64_t width = problem.loops.panel_width;
  const int threads = problem.threads_for(heads * divide_up(problem.queries, width));
  constexpr std::int64_t kTasksPerThread = 4;
  const std::int64_t spans = std::max(divide_up(problem.queries, kSpan),
                                      threads > 1 ? kTasksPerThread * threads / heads : 1);
  const std::int64_t span = round_up(divide_up(problem.queries, spans), width);
  const PairTerms<T> pair_terms(problem);
  const double affordable = bytes / problem.workspace_bytes(span, width);
  share_out(heads * divide_up(problem.queries, span),
            static_cast<int>(std::clamp<double>(affordable, 1, threads)),
            [&] { return SpanWorker<T>(problem, pair_terms, outputs, span); });
}

}  // namespace
}  // namespace attention

void attend(std::span<const ArrayView> outputs, std::span<const ArrayView> inputs,
            const backend::AttentionAttributes& attributes) {
  using namespace attention;
  if (!has_scores(inputs)) {
    std::ranges::for_each(outputs, clear);
    return;
  }
  const Outputs planes{Planes::of_vectors(outputs[0]), Planes::of_scores(outputs[1])};
  if (inputs[0].dtype == float64) {
    forward(Problem<double>(inputs, attributes), planes, spare_bytes(inputs, outputs));
  } else {
    forward(Problem<float>(inputs, attributes), planes, spare_bytes(inputs, outputs));
  }
}

}  // namespace tendril::detail::cpu
