#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <tendril/detail/flat_trees.hpp>
#include <tendril/ops/random.hpp>
#include <tendril/state/filter.hpp>

namespace tendril {

namespace kinds {

struct RngKey : RngState {};
struct RngCount : RngState {};

}  // namespace kinds

/// An integer, or a key such as `random::split` gives.
class Seed {
 public:
  template <detail::IntegerType T>
  Seed(T seed) : key_(random::key(seed)) {}

  /// Throws ValueError unless `key` is uint32 of shape [2].
  Seed(Tensor key);

  const Tensor& key() const { return key_; }

 private:
  Tensor key_;
};

/// A source of keys: a key and a count of draws, in Variables of kind RngState. A copy shares them.
/// Threads that share a stream get different keys, and so do the examples of a `vmap`.
class RngStream {
 public:
  /// Both Variables get the tags.
  explicit RngStream(const Seed& seed, const VariableOptions& options = {});

  /// `fold_in(key, count++)`. Throws ShapeError if the stream is split and no transform maps it.
  Tensor next() const;

  /// An independent stream with the same tags, whose key is the next of this one.
  RngStream fork() const;

  Tensor key() const { return key_.value(); }
  Tensor count() const { return count_.value(); }
  std::vector<std::string> tags() const { return key_.tags(); }

 private:
  friend tree::Node<RngStream>;

  using Key = Variable<kinds::RngKey>;
  using Count = Variable<kinds::RngCount>;

  RngStream(Key key, Count count) : key_(std::move(key)), count_(std::move(count)) {}

  Key key_;
  Count count_;
};

template <>
struct tree::Node<RngStream> {
  static constexpr std::string_view names[] = {"key", "count"};

  static auto children(const RngStream& stream) { return std::tie(stream.key_, stream.count_); }

  static RngStream rebuild(RngStream::Key key, RngStream::Count count) {
    return {std::move(key), std::move(count)};
  }
};

/// Streams of keys by name, each tagged with its name. A copy shares them.
class Rngs {
 public:
  static constexpr std::string_view default_name = "default";

  /// The default stream, and others: `Rngs(0, {{"dropout", 1}})`. Throws ValueError if a name
  /// repeats.
  explicit Rngs(const Seed& seed, std::initializer_list<std::pair<std::string, Seed>> named = {});

  bool contains(std::string_view name) const { return streams_.contains(name); }

  /// The stream of this name, or else the default one.
  const RngStream& stream(std::string_view name = default_name) const;

  /// The next key of `stream(name)`.
  Tensor next(std::string_view name = default_name) const { return stream(name).next(); }

  /// A fork of `stream(name)` for a layer to keep. It is also tagged `name`.
  RngStream fork_stream(std::string_view name) const;

  /// A fork of every stream.
  Rngs fork() const;

  /// `td::reseed` of these streams, of which the default one counts as the first.
  void reseed(const Seed& seed) const;
  void reseed(std::string_view name, const Seed& seed) const;

 private:
  friend tree::Node<Rngs>;

  using Streams = std::map<std::string, RngStream, std::less<>>;

  explicit Rngs(Streams streams) : streams_(std::move(streams)) {}

  Streams streams_;
};

template <>
struct tree::Node<Rngs> {
  static constexpr std::string_view names[] = {""};

  static auto children(const Rngs& rngs) { return std::tie(rngs.streams_); }
  static Rngs rebuild(Rngs::Streams streams) { return Rngs(std::move(streams)); }
};

namespace detail {

void reseed_streams(const FlatTrees& model, std::optional<std::string_view> tag, const Seed& seed);

}  // namespace detail

/// Starts every stream in a tree again, with a count of 0. The first gets the seed's key, and each
/// other one a key of its own that follows from it.
template <class T>
void reseed(const T& model, const Seed& seed) {
  detail::reseed_streams(detail::flat_trees_of(model), std::nullopt, seed);
}

/// The same for the streams that are tagged `name`. Throws ValueError if there is none.
template <class T>
void reseed(const T& model, std::string_view name, const Seed& seed) {
  detail::reseed_streams(detail::flat_trees_of(model), name, seed);
}

/// The guard that `split_rngs` returns.
class [[nodiscard]] SplitRngs {
 public:
  SplitRngs(const detail::FlatTrees& model, Integer count, const Filter& filter);
  SplitRngs(const SplitRngs&) = delete;
  SplitRngs& operator=(const SplitRngs&) = delete;
  ~SplitRngs();

 private:
  std::vector<std::pair<detail::CellHandle, Tensor>> saved_;
};

/// While the result lives, each stream in the tree whose key `filter` chooses is `count`
/// independent ones along a new axis 0, for `vmap` or `scan` to map. Afterwards it is as it was,
/// one draw on.
template <class T>
SplitRngs split_rngs(const T& model, Integer count, const Filter& filter = everything) {
  return {detail::flat_trees_of(model), count, filter};
}

}  // namespace tendril
