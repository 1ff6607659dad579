#include "cpu/attention/key_tile.hpp"

#include <algorithm>
#include <numeric>

namespace tendril::detail::cpu::attention {

template <class T>
KeyTile<T>::KeyTile(const Problem<T>& problem, const PairTerms<T>& pair_terms, std::int64_t block)
    : problem_(problem),
      pair_terms_(pair_terms),
      key_terms_(problem),
      capacity_(std::min(problem.keys, kTileKeys)),
      positions_(capacity_),
      row_terms_(capacity_),
      keys_(capacity_ * problem.depth),
      values_(capacity_ * problem.value_width) {
  if (!pair_terms.sum().empty() && !pair_terms.is_packed()) {
    own_panels_.resize(capacity_ * round_up(block, problem.loops.panel_width));
    spare_.resize(capacity_ * problem.loops.panel_width);
  }
}

template <class T>
void KeyTile<T>::start(const Index& head, Range queries) {
  head_ = head;
  key_terms_.select(head);
  remaining_ = key_terms_.extent();
  // The tiles do not depend on the queries, so no result depends on how those are shared out.
  if (!remaining_.empty()) {
    step_ = divide_up(remaining_.size(), divide_up(remaining_.size(), capacity_));
  }
  remaining_.end = std::min(remaining_.end, queries.end + problem_.diagonal);
}

template <class T>
bool KeyTile<T>::advance() {
  rows_ = 0;
  while (rows_ == 0 && !remaining_.empty()) {
    const Range keys = remaining_.part(0, step_);
    remaining_.begin = keys.end;
    find_visible_keys(keys);
  }
  if (rows_ > 0) {
    read(keys_.data(), problem_.depth, problem_.width, problem_.k);
    read(values_.data(), problem_.value_width, problem_.value_width, problem_.v);
  }
  return rows_ > 0;
}

template <class T>
void KeyTile<T>::find_visible_keys(Range keys) {
  const T* const terms = key_terms_.terms();
  if (terms == nullptr) {
    first_key_ = keys.begin;
    rows_ = keys.size();
    std::iota(positions_.begin(), positions_.end(), 0);
    return;
  }
  keys = trimmed(terms, keys);
  first_key_ = keys.begin;
  std::int64_t rows = 0;
  for (std::int32_t position = 0; position < keys.size(); ++position) {
    const T term = terms[keys.begin + position];
    positions_[rows] = position;
    row_terms_[rows] = term;
    rows += term != kHidden<T> ? 1 : 0;
  }
  rows_ = rows;
}

template <class T>
void KeyTile<T>::read(T* to, std::int64_t stride, std::int64_t width, const Planes& from) const {
  const std::int64_t keys = positions_[rows_ - 1] + 1;
  copy_plane(plane_of(to, stride), from.at(head_).from(first_key_), keys, width);
  for (std::int64_t row = 0; row < rows_ && rows_ < keys; ++row) {
    if (positions_[row] != row) {
      std::copy_n(to + positions_[row] * stride, width, to + row * stride);
    }
  }
}

template <class T>
Range KeyTile<T>::face(Range queries) {
  queries_ = queries;
  const std::int64_t unseen = queries.end + problem_.diagonal - first_key_;
  faced_ = {0, std::lower_bound(positions(), positions() + rows_, unseen) - positions()};
  if (faced_.empty() || pair_terms_.sum().empty()) {
    return faced_;
  }
  read_pair_terms();
  while (!faced_.empty() && is_hidden(faced_.begin)) {
    ++faced_.begin;
  }
  while (!faced_.empty() && is_hidden(faced_.end - 1)) {
    --faced_.end;
  }
  return faced_;
}

template <class T>
void KeyTile<T>::read_pair_terms() {
  const std::int64_t width = problem_.loops.panel_width;
  if (pair_terms_.is_packed()) {
    panels_ = pair_terms_.packed(head_, queries_.begin) + first_key_ * width;
    panel_stride_ = problem_.keys * width;
    return;
  }
  panels_ = own_panels_.data();
  panel_stride_ = capacity_ * width;
  const Range keys{first_key_, first_key_ + positions_[faced_.end - 1] + 1};
  for (std::int64_t panel = 0; panel * width < queries_.size(); ++panel) {
    pair_terms_.sum().write(own_panels_.data() + panel * panel_stride_, spare_.data(), width, head_,
                            queries_.part(panel, width), keys);
  }
}

template <class T>
bool KeyTile<T>::is_hidden(std::int64_t row) const {
  const std::int64_t width = problem_.loops.panel_width;
  for (std::int64_t panel = 0; panel * width < queries_.size(); ++panel) {
    const T* const terms = panels_ + panel * panel_stride_ + positions_[row] * width;
    const std::int64_t count = queries_.part(panel, width).size();
    if (terms[0] != kHidden<T> || std::count(terms, terms + count, kHidden<T>) != count) {
      return false;
    }
  }
  return true;
}

template <class T>
Matrix<T> KeyTile<T>::keys() const {
  return Matrix<T>{keys_.data(), problem_.depth, 1}.from(faced_.begin, 0);
}

template <class T>
Matrix<T> KeyTile<T>::values() const {
  return Matrix<T>{values_.data(), problem_.value_width, 1}.from(faced_.begin, 0);
}

template <class T>
ScorePanel<T> KeyTile<T>::panel(Range queries, T* products, std::int64_t stride) const {
  const std::int64_t panel = (queries.begin - queries_.begin) / problem_.loops.panel_width;
  return {
      .products = products,
      .stride = stride,
      .keys = faced_.size(),
      .columns = round_up(queries.size(), problem_.loops.column_step),
      .positions = positions() + faced_.begin,
      .pair_terms = panels_ == nullptr ? nullptr : panels_ + panel * panel_stride_,
      .key_terms = key_terms_.terms() == nullptr ? nullptr : row_terms_.data() + faced_.begin,
      .diagonal = queries.begin + problem_.diagonal - first_key_,
  };
}

template class KeyTile<float>;
template class KeyTile<double>;

}  // namespace tendril::detail::cpu::attention
