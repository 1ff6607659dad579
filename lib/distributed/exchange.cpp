#include "distributed/exchange.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/counters.hpp"
#include "base/fail.hpp"
#include "core/array.hpp"
#include "core/numbers.hpp"
#include "core/transfer.hpp"
#include "cpu/layout/copy.hpp"

namespace tendril::detail::dist {
namespace {

constexpr std::int64_t kMessageBytes = std::int64_t{4} << 20;

/// The dtype in which a leaf travels; uint8 stands for its bytes. Narrow integers are widened
/// because MPI does not promise that their sums wrap.
DType wire_dtype(Pattern pattern, DType dtype) {
  if (pattern == Pattern::broadcast || pattern == Pattern::gather) {
    return uint8;
  }
  if (is_complex(dtype)) {
    fail<DTypeError>("a sum or a mean over processes takes no ", dtype,
                     "; send the real and imaginary parts");
  }
  if (is_floating(dtype)) {
    return working_dtype(dtype);
  }
  return pattern == Pattern::mean ? float64 : uint64;
}

std::int64_t byte_count(const Tensor& array) { return array.size() * itemsize(array.dtype()); }

std::byte* element_at(const Tensor& array, std::int64_t position) {
  return array_of(array).data() + position * itemsize(array.dtype());
}

template <class T>
std::span<T> elements(std::byte* first, std::int64_t count) {
  return {reinterpret_cast<T*>(first), static_cast<std::size_t>(count)};
}

template <class T>
void divide_all(std::span<T> sums, int divisor) {
  for (T& sum : sums) {
    sum /= static_cast<T>(divisor);
  }
}

void round_all(std::span<double> means) {
  for (double& mean : means) {
    mean = std::nearbyint(mean);
  }
}

}  // namespace

Exchange::Exchange(const Request& request, const Place& place, std::span<const Tensor> arrays,
                   std::span<const backend::Spec> result_specs)
    : request_(request), place_(place) {
  const bool is_broadcast = request.pattern == Pattern::broadcast;
  const bool is_root = place.rank == request.root;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (!is_broadcast || is_root) {
      sources_.push_back(dense_host_array(transfer(arrays[i], tendril::cpu)));
    }
    results_.push_back(is_broadcast && is_root
                           ? arrays[i]
                           : allocate(request.op, result_specs[i].shape, result_specs[i].dtype));
  }
  for (const DType wire : {uint8, uint64, float32, float64}) {
    plan_messages(wire, arrays);
  }
  std::int64_t bytes = 0;
  for (const Message& message : messages_) {
    bytes = std::max(bytes, message.bytes() * parts());
  }
  buffer_ = allocate(request.op, Sizes(&bytes, 1), uint8);
}

void Exchange::plan_messages(DType wire, std::span<const Tensor> arrays) {
  const std::int64_t capacity = std::max<std::int64_t>(kMessageBytes / itemsize(wire) / parts(), 1);
  for (std::size_t leaf = 0; leaf < arrays.size(); ++leaf) {
    if (wire_dtype(request_.pattern, arrays[leaf].dtype()) != wire) {
      continue;
    }
    const std::int64_t total = wire == uint8 ? byte_count(arrays[leaf]) : arrays[leaf].size();
    for (std::int64_t done = 0; done < total;) {
      if (messages_.empty() || messages_.back().wire != wire ||
          messages_.back().count == capacity) {
        messages_.push_back({wire});
      }
      Message& message = messages_.back();
      const std::int64_t count = std::min(total - done, capacity - message.count);
      message.pieces.push_back({leaf, done, message.count, count});
      message.count += count;
      done += count;
    }
  }
}

std::vector<Tensor> Exchange::run(Transport& transport) && {
  for (const Message& message : messages_) {
    add_sample("dist", "message_bytes", static_cast<double>(message.bytes()));
    const TimedScope timed("dist", "message_seconds");
    if (request_.pattern == Pattern::broadcast) {
      broadcast(message, transport);
    } else if (request_.pattern == Pattern::gather) {
      gather(message, transport);
    } else {
      reduce(message, transport);
    }
  }
  return std::move(results_);
}

void Exchange::reduce(const Message& message, Transport& transport) const {
  std::byte* const buffer = array_of(buffer_).data();
  const auto packed = [&](const Piece& piece) {
    return buffer + piece.in_message * itemsize(message.wire);
  };
  for (const Piece& piece : message.pieces) {
    const Tensor& source = sources_[piece.leaf];
    cpu::convert(packed(piece), message.wire, element_at(source, piece.in_leaf), source.dtype(),
                 piece.count);
  }
  transport.sum(elements<std::byte>(buffer, message.bytes()), message.wire);
  if (request_.pattern == Pattern::mean && message.wire == float32) {
    divide_all(elements<float>(buffer, message.count), place_.size);
  } else if (request_.pattern == Pattern::mean) {
    divide_all(elements<double>(buffer, message.count), place_.size);
  }
  for (const Piece& piece : message.pieces) {
    const Tensor& result = results_[piece.leaf];
    if (message.wire == float64 && !is_floating(result.dtype())) {
      round_all(elements<double>(packed(piece), piece.count));
    }
    cpu::convert(element_at(result, piece.in_leaf), result.dtype(), packed(piece), message.wire,
                 piece.count);
  }
}

void Exchange::pack_bytes(const Message& message, std::byte* to) const {
  for (const Piece& piece : message.pieces) {
    std::memcpy(to + piece.in_message, array_of(sources_[piece.leaf]).data() + piece.in_leaf,
                piece.count);
  }
}

void Exchange::broadcast(const Message& message, Transport& transport) const {
  std::byte* const buffer = array_of(buffer_).data();
  const bool is_root = place_.rank == request_.root;
  if (is_root) {
    pack_bytes(message, buffer);
  }
  transport.broadcast(elements<std::byte>(buffer, message.count), request_.root);
  if (!is_root) {
    for (const Piece& piece : message.pieces) {
      std::memcpy(array_of(results_[piece.leaf]).data() + piece.in_leaf, buffer + piece.in_message,
                  piece.count);
    }
  }
}

void Exchange::gather(const Message& message, Transport& transport) const {
  std::byte* const buffer = array_of(buffer_).data();
  pack_bytes(message, buffer + place_.rank * message.count);
  transport.gather(elements<std::byte>(buffer, place_.size * message.count));
  for (const Piece& piece : message.pieces) {
    const std::int64_t row_bytes = byte_count(sources_[piece.leaf]);
    for (int rank = 0; rank < place_.size; ++rank) {
      std::memcpy(array_of(results_[piece.leaf]).data() + rank * row_bytes + piece.in_leaf,
                  buffer + rank * message.count + piece.in_message, piece.count);
    }
  }
}

}  // namespace tendril::detail::dist
