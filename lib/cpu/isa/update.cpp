#include "cpu/isa/rows.hpp"
#include "cpu/update_kernels.hpp"

namespace tendril::detail::cpu::isa {
namespace {

// The arguments are copies, so that the compiler knows that no store changes them.
template <std::size_t Count, class T>
[[gnu::flatten]] void update(UpdatedArrays<T> arrays, formula::UpdateFactors<T> factors,
                             std::int64_t begin, std::int64_t end) {
  for_each_place<T>(end - begin, [&](auto place) {
    std::array<Vector<T>, Count> state;
#pragma GCC unroll 3
    for (std::size_t i = 0; i < Count; ++i) {
      state[i] = place.load(arrays.from[i] + begin);
    }
    formula::update<Count>(factors, state.data(), place.load(arrays.gradient + begin));
#pragma GCC unroll 3
    for (std::size_t i = 0; i < Count; ++i) {
      place.store(arrays.to[i] + begin, state[i]);
    }
  });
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
