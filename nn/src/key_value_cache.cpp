#include <tendril/core.hpp>
#include <tendril/detail/model_state.hpp>
#include <tendril/nn/key_value_cache.hpp>

#include "parameters.hpp"

namespace tendril::nn {

using namespace detail;
using tendril::detail::is_traced;

namespace {

constexpr std::string_view kOp = "KeyValueCache";

Tensor count_up(std::int64_t count, Device device) {
  const DefaultDevice there(device);
  return arange(count);
}

/// `part` as the cache will hold it, unless it does not fit.
Tensor fitted(const Tensor& part, const Tensor& held) {
  Shape expected = held.shape();
  if (part.ndim() == held.ndim()) {
    expected[-3] = part.shape()[-3];
  }
  if (part.shape() != expected) {
    fail<ShapeError>(kOp, ": keys or values of shape ", part.shape(),
                     " do not fit a cache of shape ", held.shape(),
                     ", which is [batch..., max_length, heads, width]; start decoding "
                     "with the batch of the input");
  }
  if (part.device() != held.device()) {
    fail<DeviceError>(kOp, ": the keys or values are on ", part.device(), ", but the cache is on ",
                      held.device(), "; name the device when decoding starts");
  }
  return part.astype(held.dtype());
}

void require_over_all_keys(const Tensor& scores, std::int64_t capacity) {
  if (scores.ndim() > 0 && scores.shape()[-1] != 1 && scores.shape()[-1] != capacity) {
    fail<ShapeError>(kOp, ": a mask or a bias has shape ", scores.shape(),
                     ", but while decoding its last axis is max_length, ", capacity, ", or 1");
  }
}

Tensor first_keys(const Tensor& scores, std::int64_t count) {
  return scores.ndim() == 0 || scores.shape()[-1] == 1 ? scores : scores(ellipsis, slice(0, count));
}

/// The cell lets go of its tensor meanwhile, so that nothing but `part` is copied.
void write_in_place(const Cache& cell, const Slice& positions, const Tensor& part) {
  Tensor whole = cell.value();
  cell.reset();
  cell.set(std::move(whole).at(ellipsis, positions, slice(), slice()).set(part));
}

/// With a length that can be read, only the filled positions are looked at. Those beyond `length`
/// count for nothing, so the cache is as it was until that is set.
Tensor attend_to_filled(const KeyValueCache& cache, const Tensor& q, const Tensor& k,
                        const Tensor& v, std::int64_t capacity, AttentionOptions options) {
  const auto start = cache.length.value().item<std::int64_t>();
  const std::int64_t count = k.shape()[-3];
  if (start < 0 || count > capacity - start) {
    fail<IndexError>(kOp, ": it holds ", start, " of at most ", capacity,
                     " positions, and has no room for ", count,
                     " more; start decoding with a larger max_length");
  }
  const std::int64_t end = start + count;
  write_in_place(cache.keys, slice(start, end), k);
  write_in_place(cache.values, slice(start, end), v);
  for (Tensor& bias : options.biases) {
    bias = first_keys(bias, end);
  }
  if (options.mask) {
    options.mask = first_keys(*options.mask, end);
  }
  return attention(q, cache.keys.value()(ellipsis, slice(0, end), slice(), slice()),
                   cache.values.value()(ellipsis, slice(0, end), slice(), slice()), options);
}

/// With a traced length every shape is fixed, and a mask hides the positions that are not filled.
Tensor attend_masked(const KeyValueCache& cache, const Tensor& q, const Tensor& k, const Tensor& v,
                     std::int64_t capacity, AttentionOptions options) {
  const std::int64_t count = k.shape()[-3];
  const Tensor positions = cache.next_positions(count);
  const Tensor keys = cache.keys.value().at(ellipsis, positions, slice(), slice()).set(k);
  const Tensor values = cache.values.value().at(ellipsis, positions, slice(), slice()).set(v);
  Tensor end = cache.length.value() + count;
  if (options.causal && q.ndim() >= 3 && q.shape()[-3] > 1) {
    const std::int64_t queries = q.shape()[-3];
    end = expand_dims(end + (count_up(queries, end.device()) - (queries - 1)), -1);
  }
  const Tensor visible = count_up(capacity, end.device()) < end;
  // Unlike logical_and, this leaves a mask of another dtype for attention to refuse.
  options.mask = options.mask ? where(visible, *options.mask, false) : visible;
  options.causal = false;
  Tensor result = attention(q, keys, values, options);
  cache.keys.set(keys);
  cache.values.set(values);
  return result;
}

}  // namespace

KeyValueCache::KeyValueCache(Integer heads, Integer width)
    : heads(positive(kOp, "heads", heads)), width(positive(kOp, "width", width)) {}

void KeyValueCache::start(const DecodingOptions& options) {
  Shape shape = options.batch;
  shape.append(Shape{positive(kOp, "max_length", options.max_length), heads, width});
  const DType dtype = floating(kOp, options.dtype.value_or(default_dtype()));
  const DefaultDevice there(options.device.value_or(default_device()));
  Tensor no_keys = contiguous(zeros(shape, dtype));
  Tensor no_values = contiguous(zeros(shape, dtype));
  length.set(zeros({}, int64));
  keys.set(std::move(no_keys));
  values.set(std::move(no_values));
  decoding = true;
}

void KeyValueCache::stop() {
  keys.reset();
  values.reset();
  length.reset();
  decoding = false;
}

Tensor KeyValueCache::attend(const Tensor& q, const Tensor& k, const Tensor& v,
                             const AttentionOptions& options) const {
  if (!decoding) {
    return attention(q, k, v, options);
  }
  if (!keys.has_value() || !values.has_value() || !length.has_value()) {
    fail<ValueError>(kOp,
                     ": it is decoding, but has been emptied; call start_decoding again, or "
                     "stop_decoding");
  }
  const Tensor new_keys = fitted(k, keys.value());
  const Tensor new_values = fitted(v, values.value());
  if (k.shape() != v.shape()) {
    fail<ShapeError>(kOp, ": the keys have shape ", k.shape(), ", but the values ", v.shape());
  }
  const std::int64_t capacity = keys.value().shape()[-3];
  for (const Tensor& bias : options.biases) {
    require_over_all_keys(bias, capacity);
  }
  if (options.mask) {
    require_over_all_keys(*options.mask, capacity);
  }
  const auto attend_to = is_traced(length.value()) ? attend_masked : attend_to_filled;
  const Tensor result = attend_to(*this, q, new_keys, new_values, capacity, options);
  length.set(length.value() + k.shape()[-3]);
  return result.astype(result_type(q.dtype(), result_type(k.dtype(), v.dtype())));
}

Tensor KeyValueCache::next_positions(Integer count) const {
  if (!decoding) {
    return arange(std::int64_t{count});
  }
  const Tensor start = length.value();
  return start + count_up(count, start.device());
}

}  // namespace tendril::nn
