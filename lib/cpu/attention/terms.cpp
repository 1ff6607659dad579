#include "cpu/attention/terms.hpp"

#include <algorithm>
#include <functional>

namespace tendril::detail::cpu::attention {

template <class T>
TermSum<T>::TermSum(const Problem<T>& problem, Kind kind)
    : grid_{Index(problem.q.grid().sizes.size(), 1)} {
  for (const ArrayView& array : problem.terms) {
    const Planes term = Planes::of_scores(array);
    if ((term.steps().row != 0) != (kind == Kind::by_pair)) {
      continue;
    }
    for (std::size_t axis = 0; axis < grid_.sizes.size(); ++axis) {
      if (term.varies_along(axis)) {
        grid_.sizes[axis] = term.grid().sizes[axis];
      }
    }
    terms_.push_back(term);
  }
}

template <class T>
void TermSum<T>::write(T* to, T* spare, std::int64_t stride, const Index& head, Range queries,
                       Range keys) const {
  T* const end = to + keys.size() * stride;
  for (const Planes& term : terms_) {
    const bool is_first = &term == terms_.data();
    copy_plane(plane_of(is_first ? to : spare, stride),
               term.at(head).from(queries.begin, keys.begin).transposed(), keys.size(),
               queries.size());
    if (term.dtype() != bool_) {
      if (!is_first) {
        std::transform(to, end, spare, to, std::plus{});
      }
    } else if (is_first) {
      std::transform(to, end, to, [](T seen) { return seen != 0 ? 0 : kHidden<T>; });
    } else {
      std::transform(to, end, spare, to,
                     [](T sum, T seen) { return seen != 0 ? sum : kHidden<T>; });
    }
  }
}

template <class T>
PairTerms<T>::PairTerms(const Problem<T>& problem)
    : sum_(problem, TermSum<T>::Kind::by_pair),
      padded_queries_(round_up(problem.queries, problem.loops.panel_width)),
      keys_(problem.keys) {
  const std::int64_t planes = sum_.grid().count();
  const double bytes = static_cast<double>(planes * padded_queries_) * static_cast<double>(keys_) *
                       static_cast<double>(sizeof(T));
  if (sum_.empty() || planes == problem.q.grid().count() || bytes > problem.vector_bytes / 2) {
    return;
  }
  packed_.resize(planes * padded_queries_ * keys_);
  const std::int64_t width = problem.loops.panel_width;
  const std::int64_t panels = padded_queries_ / width;
  constexpr std::int64_t kGrain = 32'768;
  parallel_for(planes * panels, kGrain / (width * keys_), [&](std::int64_t i, std::int64_t end) {
    Buffer<T> spare(width * keys_);
    for (; i < end; ++i) {
      sum_.write(packed_.data() + i * width * keys_, spare.data(), width,
                 sum_.grid().at(i / panels), Range{0, problem.queries}.part(i % panels, width),
                 {0, keys_});
    }
  });
}

template <class T>
KeyTerms<T>::KeyTerms(const Problem<T>& problem)
    : sum_(problem, TermSum<T>::Kind::by_key),
      terms_(sum_.empty() ? 0 : 2 * problem.keys),
      extent_{0, problem.keys} {}

template <class T>
void KeyTerms<T>::select(const Index& head) {
  const std::int64_t position = sum_.grid().position(head);
  if (sum_.empty() || position == selected_) {
    return;
  }
  // The second half of the buffer is the spare one.
  const Range keys{0, std::ssize(terms_) / 2};
  sum_.write(terms_.data(), terms_.data() + keys.end, 1, head, {0, 1}, keys);
  extent_ = trimmed(terms_.data(), keys);
  selected_ = position;
}

template class TermSum<float>;
template class TermSum<double>;
template class PairTerms<float>;
template class PairTerms<double>;
template class KeyTerms<float>;
template class KeyTerms<double>;

}  // namespace tendril::detail::cpu::attention
