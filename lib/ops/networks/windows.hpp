#pragma once

// What convolution and pooling share. A signal is treated as an image of height 1.

#include <cstddef>
#include <string_view>

#include <tendril/backend/builtin_attributes.hpp>
#include <tendril/backend/layout.hpp>
#include <tendril/ops/convolution.hpp>

namespace tendril::detail {

/// A user's description of a window over `rank` spatial axes, still to be checked.
struct WindowRequest {
  std::string_view op;
  std::size_t rank;
  const Shape& window;
  const Shape& stride;
  const Shape& dilation;
  const Padding& padding;
};

/// An input [..., spatial axes, channels], taken apart.
struct Images {
  Images(std::string_view op, const Tensor& x, std::size_t spatial_rank);

  /// The shape of the user's result.
  Shape result_shape(const Shape& new_size, std::int64_t new_channels) const;

  std::size_t rank;
  Shape batch;
  Shape size;  ///< Height and width.
  std::int64_t channels;
};

/// The windows over images of `size`.
backend::WindowAttributes windows_over(const WindowRequest& request, const Shape& size);

/// The windows, `counts` of them, over the smallest images that have so many, lengthened by
/// `extra`.
backend::WindowAttributes windows_giving(const WindowRequest& request, const Shape& counts,
                                         const Shape& extra);

/// How many windows fit along the height and along the width.
Shape window_counts(const backend::WindowAttributes& windows);

/// From [..., height, width, channels], padded with `fill`, to
/// [..., rows, columns, window height, window width, channels]. Only the padding makes a copy.
Tensor cut_windows(const Tensor& images, const backend::WindowAttributes& windows, Scalar fill = 0);

/// The transpose of `cut_windows`: adds each patch to its place.
Tensor add_windows(const Tensor& patches, const backend::WindowAttributes& windows);

}  // namespace tendril::detail
