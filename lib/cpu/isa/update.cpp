#include "cpu/elementwise/update_kernels.hpp"
#include "cpu/isa/rows.hpp"

namespace tendril::detail::cpu::isa {
namespace {

/// Stores nothing, and gives false, if the usual form does not serve these elements.
template <std::size_t Count, bool Usual, class T, class Place>
bool update_at(const Place& place, const UpdatedArrays<T>& arrays,
               const formula::UpdateFactors<T>& factors, std::int64_t begin) {
  std::array<Vector<T>, Count> state;
#pragma GCC unroll 3
  for (std::size_t i = 0; i < Count; ++i) {
    state[i] = place.load(arrays.from[i] + begin);
  }
  if (!formula::update<Count, Usual>(factors, state.data(), place.load(arrays.gradient + begin))) {
    return false;
  }
#pragma GCC unroll 3
  for (std::size_t i = 0; i < Count; ++i) {
    place.store(arrays.to[i] + begin, state[i]);
  }
  return true;
}

// The arguments are copies, so that the compiler knows that no store changes them.
template <std::size_t Count, class T>
[[gnu::flatten]] void update(UpdatedArrays<T> arrays, formula::UpdateFactors<T> factors,
                             std::int64_t begin, std::int64_t end) {
  if (factors.are_usual()) {
    while (begin + kLanes<T> <= end &&
           update_at<Count, true>(WholePlace<T>{0}, arrays, factors, begin)) {
      begin += kLanes<T>;
    }
  }
  for_each_place<T>(end - begin,
                    [&](auto place) { update_at<Count, false>(place, arrays, factors, begin); });
}

template <class T>
T sum_of_squares(const T* x, std::int64_t count) {
  return sum_places<T, 1>(count, [x](auto place) {
    const Vector<T> value = place.load(x);
    return std::array{value * value};
  })[0];
}

template <class T>
constexpr UpdateLoops<T> kLoops{{&update<1, T>, &update<2, T>, &update<3, T>}, &sum_of_squares<T>};

}  // namespace

extern constinit const UpdateKernels kUpdateKernels{kLoops<float>, kLoops<double>};

}  // namespace tendril::detail::cpu::isa
