// Finds the extremes with `reduce`, which knows every dtype and stride, and then searches for their
// bits, which depends on nothing but the width of an element.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <span>

#include <tendril/dtype.hpp>

#include "base/pool.hpp"
#include "cpu/reduction/reduce.hpp"
#include "cpu/runtime/odometer.hpp"
#include "cpu/runtime/parallel.hpp"

namespace tendril::detail::cpu {
namespace {

// How many elements are compared at once, before looking at which of them matched.
constexpr std::int64_t kGroup = 64;
constexpr std::int64_t kElementsPerThread = 32768;

/// Zero for dtypes that have none.
constexpr std::uint64_t infinity_bits(DType dtype) {
  switch (dtype) {
    case float16:
      return 0x7c00;
    case bfloat16:
      return 0x7f80;
    case float32:
      return 0x7f80'0000;
    case float64:
      return 0x7ff0'0000'0000'0000;
    default:
      return 0;
  }
}

template <class Bits>
Bits bits_at(const std::byte* data, std::int64_t index) {
  Bits bits;
  std::memcpy(&bits, data + index * std::int64_t{sizeof(Bits)}, sizeof(Bits));
  return bits;
}

/// The bit patterns that stand for one value: those that, once masked, lie in a range.
template <class Bits>
struct Target {
  Bits mask;
  Bits low;
  Bits span;

  static Target equal_to(Bits value, Bits infinity) {
    constexpr Bits kAll = std::numeric_limits<Bits>::max();
    constexpr Bits kMagnitude = kAll >> 1U;
    if (infinity != 0 && (value & kMagnitude) > infinity) {
      return {kMagnitude, static_cast<Bits>(infinity + 1),
              static_cast<Bits>(kMagnitude - infinity)};
    }
    if (infinity != 0 && (value & kMagnitude) == 0) {
      return {kMagnitude, 0, 0};
    }
    return {kAll, value, 0};
  }

  bool matches(Bits bits) const { return static_cast<Bits>((bits & mask) - low) <= span; }
};

/// Elements along the searched axis, for each of `lanes` results.
struct Lines {
  const std::byte* data;
  std::int64_t length;
  std::int64_t stride;
  std::int64_t lanes;
  std::int64_t lane_stride;
};

template <class Bits>
std::int64_t search_line(const Lines& lines, std::int64_t lane, Target<Bits> target) {
  const std::int64_t start = lane * lines.lane_stride;
  std::int64_t position = 0;
  for (; lines.stride == 1 && position + kGroup < lines.length; position += kGroup) {
    Bits found = 0;
    for (std::int64_t i = 0; i < kGroup; ++i) {
      found |= target.matches(bits_at<Bits>(lines.data, start + position + i));
    }
    if (found != 0) {
      break;
    }
  }
  while (position + 1 < lines.length &&
         !target.matches(bits_at<Bits>(lines.data, start + position * lines.stride))) {
    ++position;
  }
  return position;
}

/// Searches up to kGroup lines that lie side by side, last position first so that the first wins.
template <class Bits>
void search_across(std::int64_t* out, const Lines& lines, const Target<Bits>* targets) {
  std::fill_n(out, lines.lanes, 0);
  for (std::int64_t position = lines.length; position-- > 0;) {
    for (std::int64_t lane = 0; lane < lines.lanes; ++lane) {
      if (targets[lane].matches(
              bits_at<Bits>(lines.data, position * lines.stride + lane * lines.lane_stride))) {
        out[lane] = position;
      }
    }
  }
}

template <class Bits>
void search(std::int64_t* out, const ArrayView& extremes, const ArrayView& in, int axis) {
  // The last loop runs over lanes.
  std::array<Odometer<1>::Loop, kMaxRank> loops;
  std::size_t depth = 0;
  for (int other = 0; other < in.rank; ++other) {
    if (other != axis && in.shape[other] > 1) {
      loops[depth++] = {in.shape[other], {in.strides[other]}};
    }
  }
  if (depth == 0) {
    loops[depth++] = {1, {0}};
  }
  const std::int64_t width = loops[depth - 1].count;
  const std::int64_t lane_stride = loops[depth - 1].steps[0];
  const bool across = width > 1 && std::abs(lane_stride) < std::abs(in.strides[axis]);
  const auto infinity = static_cast<Bits>(infinity_bits(in.dtype));

  const auto search_range = [&](std::int64_t begin, std::int64_t end) {
    Odometer<1> outer(std::span(loops.data(), depth - 1), begin / width);
    std::int64_t first_lane = begin % width;
    while (begin < end) {
      const Lines lines{in.data + (outer.offset(0) + first_lane * lane_stride) * itemsize(in.dtype),
                        in.shape[axis], in.strides[axis],
                        std::min({kGroup, width - first_lane, end - begin}), lane_stride};
      Target<Bits> targets[kGroup];
      for (std::int64_t lane = 0; lane < lines.lanes; ++lane) {
        targets[lane] =
            Target<Bits>::equal_to(bits_at<Bits>(extremes.data, begin + lane), infinity);
      }
      if (across) {
        search_across(out + begin, lines, targets);
      } else {
        for (std::int64_t lane = 0; lane < lines.lanes; ++lane) {
          out[begin + lane] = search_line(lines, lane, targets[lane]);
        }
      }
      begin += lines.lanes;
      first_lane += lines.lanes;
      if (first_lane == width) {
        first_lane = 0;
        outer.advance();
      }
    }
  };
  parallel_for(extremes.size, kElementsPerThread / in.shape[axis], search_range);
}

}  // namespace

void locate(Extreme extreme, const ArrayView& out, const ArrayView& in, int axis) {
  if (out.size == 0) {
    return;
  }
  const Scratch memory(static_cast<std::size_t>(out.size * itemsize(in.dtype)));
  const std::int64_t step = 1;
  const ArrayView extremes{memory.as<std::byte>(), &out.size, &step, out.size, 1, in.dtype, true};
  reduce(extreme == Extreme::max ? Reduction::max : Reduction::min, extremes, in,
         std::uint64_t{1} << axis);

  auto* positions = reinterpret_cast<std::int64_t*>(out.data);
  switch (itemsize(in.dtype)) {
    case 1:
      return search<std::uint8_t>(positions, extremes, in, axis);
    case 2:
      return search<std::uint16_t>(positions, extremes, in, axis);
    case 4:
      return search<std::uint32_t>(positions, extremes, in, axis);
    default:
      return search<std::uint64_t>(positions, extremes, in, axis);
  }
}

}  // namespace tendril::detail::cpu
