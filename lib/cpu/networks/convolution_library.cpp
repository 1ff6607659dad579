#include "cpu/networks/convolution_library.hpp"

#ifdef TENDRIL_HAS_ONEDNN

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <tuple>
#include <unordered_map>

#include "base/pool.hpp"
#include "cpu/runtime/onednn.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/thread_limit.hpp"

namespace tendril::detail::cpu {
namespace {

std::int64_t element_count(std::span<const std::int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

using backend::WindowAttributes;
using dnnl::memory;
using Sides = std::array<ArrayView, 3>;

constexpr double kLeastProducts = 1 << 16;
// It reorders the weights on every call, which pays only if each is used at so many places.
constexpr std::int64_t kLeastPlaces = 256;
// The library computes some offsets in bytes in 32 bits.
constexpr std::int64_t kMostElements = std::int64_t{1} << 28;

memory::desc images_layout(const ArrayView& images) {
  const std::int64_t* shape = images.shape;
  return {{shape[0], shape[3] * shape[4], shape[1], shape[2]},
          memory::data_type::f32,
          memory::format_tag::nhwc};
}

memory::desc weights_layout(const ArrayView& weights, bool library_chooses) {
  using enum memory::format_tag;
  const std::int64_t* shape = weights.shape;
  memory::dims sizes{shape[4], shape[2], shape[0], shape[1]};
  if (shape[3] > 1) {
    sizes.insert(sizes.begin(), shape[3]);
  }
  const memory::format_tag own = shape[3] > 1 ? hwigo : hwio;
  return {sizes, memory::data_type::f32, library_chooses ? any : own};
}

/// `hint` is the forward descriptor that a backward one needs.
template <class Operation, class... Hint>
typename Operation::primitive_desc describe(const Sides& sides, const WindowAttributes& windows,
                                            const Hint&... hint) {
  const auto make = [&](const auto&... problem) {
    return describe_primitive<Operation>(std::tuple(problem...), hint...);
  };
  const auto pair = [](const Shape& sizes, std::int64_t less = 0) {
    return memory::dims{sizes[0] - less, sizes[1] - less};
  };
  const auto make_for = [&](auto... direction) {
    return make(direction..., dnnl::algorithm::convolution_direct, images_layout(sides[kInputSide]),
                weights_layout(sides[kWeightsSide], true), images_layout(sides[kOutputSide]),
                pair(windows.stride), pair(windows.dilation, 1), pair(windows.before),
                pair(windows.after));
  };
  if constexpr (sizeof...(Hint) == 0) {
    return make_for(dnnl::prop_kind::forward_training);
  } else {
    return make_for();
  }
}

/// `arguments` are the library's names for the sides.
bool run(const dnnl::primitive_desc& descriptor, std::size_t result, const Sides& sides,
         const std::array<int, 3>& arguments) {
  if (!is_fast(descriptor)) {
    return false;
  }
  const auto wrap = [](const memory::desc& layout, void* data) {
    return memory(layout, engine(), data);
  };
  const memory::desc packed_layout =
      descriptor.query_md(dnnl::query::exec_arg_md, arguments[kWeightsSide]);
  const Scratch packed_memory(packed_layout.get_size());
  const Scratch work(descriptor.scratchpad_desc().get_size());
  memory weights = wrap(weights_layout(sides[kWeightsSide], false), sides[kWeightsSide].data);
  memory packed = wrap(packed_layout, packed_memory.as<void>());
  std::unordered_map<int, memory> bound{
      {arguments[kWeightsSide], packed},
      {DNNL_ARG_SCRATCHPAD, wrap(descriptor.scratchpad_desc(), work.as<void>())}};
  for (const std::size_t side : {kInputSide, kOutputSide}) {
    bound.emplace(arguments[side], wrap(images_layout(sides[side]), sides[side].data));
  }

  dnnl::stream stream(engine());
  if (result != kWeightsSide) {
    dnnl::reorder(weights, packed).execute(stream, weights, packed);
  }
  dnnl::primitive(descriptor).execute(stream, bound);
  if (result == kWeightsSide) {
    dnnl::reorder(packed, weights).execute(stream, packed, weights);
  }
  stream.wait();
  return true;
}

}  // namespace

bool suits_library(const std::array<Shape, 3>& shapes, const WindowAttributes& windows) {
  for (const Shape& shape : shapes) {
    if (element_count(shape) == 0 || element_count(shape) > kMostElements) {
      return false;
    }
  }
  // Its kernels are written for windows that fit in the image, and that always touch it.
  for (const int axis : {0, 1}) {
    const std::int64_t size = windows.image[axis];
    const std::int64_t reach = (windows.window[axis] - 1) * windows.dilation[axis] + 1;
    if (std::max({reach, windows.stride[axis], windows.dilation[axis]}) > size ||
        std::max(windows.before[axis], windows.after[axis]) >= reach) {
      return false;
    }
  }
  const std::int64_t places =
      element_count(std::span<const std::int64_t>(shapes[kOutputSide]).first(3));
  const bool has_groups = shapes[kWeightsSide][3] > 1;
  return (has_groups || places >= kLeastPlaces) &&
         static_cast<double>(element_count(shapes[kWeightsSide])) * static_cast<double>(places) >=
             kLeastProducts;
}

bool convolve_in_library(std::size_t result, const Sides& sides, const WindowAttributes& windows) {
  const ThreadLimit limit(can_start_threads() ? num_threads() : 1);
  try {
    const auto forward = describe<dnnl::convolution_forward>(sides, windows);
    if (result == kOutputSide || !forward) {
      return run(forward, result, sides, {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST});
    }
    if (result == kInputSide) {
      return run(describe<dnnl::convolution_backward_data>(sides, windows, forward), result, sides,
                 {DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_DST});
    }
    return run(describe<dnnl::convolution_backward_weights>(sides, windows, forward), result, sides,
               {DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_DST});
  } catch (const dnnl::error&) {
    return false;
  }
}

}  // namespace tendril::detail::cpu

#else

namespace tendril::detail::cpu {

bool suits_library(const std::array<Shape, 3>& /*shapes*/,
                   const backend::WindowAttributes& /*windows*/) {
  return false;
}

bool convolve_in_library(std::size_t /*result*/, const std::array<ArrayView, 3>& /*sides*/,
                         const backend::WindowAttributes& /*windows*/) {
  return false;
}

}  // namespace tendril::detail::cpu

#endif
