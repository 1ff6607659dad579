#pragma once

#include <span>
#include <vector>

#include <tendril/backend/layout.hpp>

#include "distributed/request.hpp"
#include "distributed/transport.hpp"

namespace tendril::detail::dist {

/// Moves the elements of one collective. The leaves are laid end to end and pass through a buffer
/// of bounded size, so the number of messages depends on their dtypes and total size alone, every
/// count fits an int, and no result keeps another's memory alive.
class Exchange {
 public:
  /// Does all that may fail on one rank alone: copies `arrays` to the host and allocates.
  Exchange(const Request& request, const Place& place, std::span<const Tensor> arrays,
           std::span<const backend::Spec> result_specs);

  /// Gives dense CPU arrays, except that the root of a broadcast gets its own back.
  std::vector<Tensor> run(Transport& transport) &&;

 private:
  /// The part of one leaf that lies in a message. All three count elements on the wire.
  struct Piece {
    std::size_t leaf;
    std::int64_t in_leaf;
    std::int64_t in_message;
    std::int64_t count;
  };

  struct Message {
    DType wire;
    std::int64_t count = 0;
    std::vector<Piece> pieces{};

    std::int64_t bytes() const { return count * itemsize(wire); }
  };

  void plan_messages(DType wire, std::span<const Tensor> arrays);
  void reduce(const Message& message, Transport& transport) const;
  void broadcast(const Message& message, Transport& transport) const;
  void gather(const Message& message, Transport& transport) const;
  void pack_bytes(const Message& message, std::byte* to) const;

  /// How many ranks' parts a message holds.
  std::int64_t parts() const { return request_.pattern == Pattern::gather ? place_.size : 1; }

  const Request& request_;
  Place place_;
  std::vector<Tensor> sources_;
  std::vector<Tensor> results_;
  std::vector<Message> messages_;
  Tensor buffer_;
};

}  // namespace tendril::detail::dist
