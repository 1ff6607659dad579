#include <cstddef>
#include <cstdint>
#include <utility>

#include "cpu/elementwise/pair_kernels.hpp"
#include "cpu/isa/loops.hpp"

namespace tendril::detail::cpu::isa {
namespace {

template <Stage How, class T>
class Staged {
 public:
  explicit Staged(const void* operand)
      : array_(static_cast<const T*>(operand)), scalar_(kTakesScalar ? *array_ : T{}) {}

  template <class Moves>
  Vector<T> operator()(Vector<T> t, std::int64_t index, Moves moves) const {
    if constexpr (How == Stage::negate) {
      return formula::Negative{}(t);
    } else {
      const Vector<T> other = kTakesScalar ? scalar_ : moves.load(array_ + index);
      if constexpr (How == Stage::add || How == Stage::add_scalar) {
        return formula::Add{}(t, other);
      } else if constexpr (How == Stage::multiply || How == Stage::multiply_scalar) {
        return formula::Multiply{}(t, other);
      } else if constexpr (How == Stage::subtract || How == Stage::subtract_scalar) {
        return formula::Subtract{}(t, other);
      } else {
        return formula::Subtract{}(other, t);
      }
    }
  }

 private:
  static constexpr bool kTakesScalar = How >= Stage::add_scalar && How <= Stage::multiply_scalar;

  const T* array_;
  Vector<T> scalar_;
};

template <class T, Stage First, Stage Second>
[[gnu::flatten]] void run_pair(void* out, const void* a, const void* b, const void* c,
                               std::int64_t count) {
  constexpr std::int64_t kLanes = Vector<T>::kLanes;
  const Staged<First, T> first(b);
  const Staged<Second, T> second(c);
  const auto step = [&](std::int64_t index, auto moves) {
    const Vector<T> start = moves.load(static_cast<const T*>(a) + index);
    moves.store(out, index, second(first(start, index, moves), index, moves));
  };
  std::int64_t index = 0;
  for (; index + 2 * kLanes <= count; index += 2 * kLanes) {
    step(index, Whole{});
    step(index + kLanes, Whole{});
  }
  if (index + kLanes <= count) {
    step(index, Whole{});
    index += kLanes;
  }
  if (index != count) {
    step(index, Tail{count - index});
  }
}

template <class T, std::size_t... Pair>
constexpr PairKernels::Table pair_table(std::index_sequence<Pair...> /*pairs*/) {
  PairKernels::Table table{};
  ((table[Pair / kStageCount][Pair % kStageCount] =
        run_pair<T, static_cast<Stage>(Pair / kStageCount),
                 static_cast<Stage>(Pair % kStageCount)>),
   ...);
  return table;
}

constexpr std::make_index_sequence<(kStageCount - 1) * kStageCount> kPairs;

}  // namespace

extern constexpr PairKernels kPairKernels{
    .float32 = pair_table<float>(kPairs),
    .float64 = pair_table<double>(kPairs),
};

}  // namespace tendril::detail::cpu::isa
