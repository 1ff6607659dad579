#include <algorithm>

#include <tendril/default_device.hpp>
#include <tendril/detail/model_state.hpp>
#include <tendril/ops/elementwise.hpp>
#include <tendril/state/rngs.hpp>

#include "base/fail.hpp"
#include "state/overlay.hpp"
#include "state/selection.hpp"

namespace tendril {
namespace {

using detail::fail;
using detail::FlatTrees;

Tensor no_draws(const Shape& shape, Device device) {
  const DefaultDevice beside_key(device);
  return zeros(shape, uint32);
}

/// The slots of one stream.
struct FoundStream {
  const FlatTrees::Slot* key;
  const FlatTrees::Slot* count;
};

/// Each stream of the model once. A stream flattens to its key and then its count.
std::vector<FoundStream> streams_of(const FlatTrees& model) {
  std::vector<FoundStream> streams;
  for (std::size_t i = 0; i + 1 < model.variables.size(); ++i) {
    const FlatTrees::Slot& key = model.variables[i];
    const FlatTrees::Slot& count = model.variables[i + 1];
    if (key.first_leaf == key.leaf && detail::is_of_kind<kinds::RngKey>(&key.cell->kind()) &&
        detail::is_of_kind<kinds::RngCount>(&count.cell->kind())) {
      streams.push_back({&key, &count});
    }
  }
  return streams;
}

/// `parts` keys along a new axis 0 from the next draw of each of a stack of streams.
Tensor split_draws(const Tensor& keys, const Tensor& counts, Integer parts) {
  if (counts.ndim() == 0) {
    return random::split(random::fold_in(keys, counts), parts);
  }
  std::vector<Tensor> each;
  for (std::int64_t i = 0; i < counts.shape()[0]; ++i) {
    each.push_back(split_draws(keys[i], counts[i], parts));
  }
  return stack(each, 1);
}

/// `key` itself, or one from it for each of a stack of streams.
Tensor spread(const Tensor& key, const Tensor& counts) {
  if (counts.ndim() == 0) {
    return key;
  }
  Shape shape = counts.shape();
  shape.push_back(2);
  return reshape(random::split(key, counts.size()), shape);
}

}  // namespace

Seed::Seed(Tensor key) : key_(std::move(key)) {
  if (key_.dtype() != uint32 || key_.shape() != Shape{2}) {
    fail<ValueError>("Seed: a key is uint32 of shape [2], not ", key_.dtype(), " of shape ",
                     key_.shape(), "; give an integer, or make a key with random::key");
  }
}

RngStream::RngStream(const Seed& seed, const VariableOptions& options)
    : key_(seed.key(), options), count_(no_draws({}, seed.key().device()), options) {}

Tensor RngStream::next() const {
  const Tensor own_key = key();
  const Tensor draws = count();
  if (own_key.ndim() != 1 || draws.ndim() != 0) {
    fail<ShapeError>("Rngs: a stream with keys of shape ", own_key.shape(), " and counts of shape ",
                     draws.shape(),
                     " is split, and cannot give one key; draw inside a vmap or a scan that maps "
                     "its RngState along axis 0");
  }
  const detail::CellPointer& cell = detail::VariableAccess::handle(count_).cell();
  const detail::DrawHistory::Turn turn(cell->draws());
  const Tensor number = turn.start(draws);
  Tensor drawn = random::fold_in(own_key, number);
  const Tensor following = number + 1;
  detail::write(cell, following);
  turn.finish(following);
  return drawn;
}

RngStream RngStream::fork() const { return RngStream(next(), {.tags = tags()}); }

Rngs::Rngs(const Seed& seed, std::initializer_list<std::pair<std::string, Seed>> named) {
  const auto add = [&](const std::string& name, const Seed& own) {
    if (!streams_.emplace(name, RngStream(own, {.tags = {name}})).second) {
      fail<ValueError>("Rngs: there are two seeds for the stream \"", name,
                       "\"; the first argument is that of the default stream");
    }
  };
  add(std::string(default_name), seed);
  for (const auto& [name, own] : named) {
    add(name, own);
  }
}

const RngStream& Rngs::stream(std::string_view name) const {
  for (const std::string_view wanted : {name, default_name}) {
    if (const auto found = streams_.find(wanted); found != streams_.end()) {
      return found->second;
    }
  }
  fail<ValueError>("Rngs: it has been moved from; assign another to it first");
}

RngStream Rngs::fork_stream(std::string_view name) const {
  const RngStream& source = stream(name);
  VariableOptions options{.tags = source.tags()};
  if (!contains(name)) {
    options.tags.emplace_back(name);
  }
  return RngStream(source.next(), options);
}

Rngs Rngs::fork() const {
  Streams forks;
  for (const auto& [name, source] : streams_) {
    forks.emplace(name, source.fork());
  }
  return Rngs(std::move(forks));
}

// The default stream comes first, so that it gets the seed's own key.
void Rngs::reseed(const Seed& seed) const { tendril::reseed(std::tie(stream(), *this), seed); }

void Rngs::reseed(std::string_view name, const Seed& seed) const {
  tendril::reseed(*this, name, seed);
}

void detail::reseed_streams(const FlatTrees& model, std::optional<std::string_view> tag,
                            const Seed& seed) {
  CellValues writes;
  std::uint32_t position = 0;
  for (const auto& [key, count] : streams_of(model)) {
    if (tag && std::ranges::count(key->cell->tags(), *tag) == 0) {
      continue;
    }
    // Counted down from the top, away from the counts of the first stream's own draws.
    const Tensor own = position == 0 ? seed.key() : random::fold_in(seed.key(), 0 - position);
    ++position;
    const Tensor& before = model.leaves[count->leaf];
    const Tensor counts =
        is_vacancy(before) ? no_draws({}, own.device()) : no_draws(before.shape(), before.device());
    writes.push_back({key->cell, spread(own, counts).to(counts.device())});
    writes.push_back({count->cell, counts});
  }
  if (tag && writes.empty()) {
    fail<ValueError>("reseed: no stream is named or tagged \"", *tag,
                     "\"; leave the name out to reseed all of them");
  }
  commit(writes);
  for (const CellValue& each : writes) {
    each.cell->forget_draws();
  }
}

detail::Tensors detail::with_forked_streams(const FlatTrees& model) {
  Tensors leaves = model.leaves;
  CellValues writes;
  for (const auto& [key, count] : streams_of(model)) {
    const Tensor draws = leaves[count->leaf];
    if (!is_vacancy(draws) && !is_vacancy(leaves[key->leaf])) {
      leaves[key->leaf] = split_draws(leaves[key->leaf], draws, 1)[0];
      leaves[count->leaf] = no_draws(draws.shape(), draws.device());
      writes.push_back({count->cell, draws + 1});
    }
  }
  commit(writes);
  return leaves;
}

SplitRngs::SplitRngs(const FlatTrees& model, Integer count, const Filter& filter) {
  if (count < 0) {
    fail<ValueError>("split_rngs: the count must be 0 or more, not ", std::int64_t{count});
  }
  detail::Selection selection(model);
  selection.require_names("split_rngs", filter);
  detail::CellValues writes;
  for (const FoundStream& stream : streams_of(model)) {
    if (!selection.matches(filter, stream.key->leaf)) {
      continue;
    }
    const detail::CellHandle key_cell(stream.key->cell);
    const detail::CellHandle count_cell(stream.count->cell);
    const Tensor key = key_cell.value();
    const Tensor draws = count_cell.value();
    Shape shape{count};
    shape.append(draws.shape());
    writes.push_back({stream.key->cell, split_draws(key, draws, count)});
    writes.push_back({stream.count->cell, no_draws(shape, draws.device())});
    saved_.emplace_back(key_cell, key);
    saved_.emplace_back(count_cell, draws + 1);
  }
  detail::commit(writes);
}

SplitRngs::~SplitRngs() {
  for (auto& [cell, value] : saved_) {
    cell.set(std::move(value));
  }
}

}  // namespace tendril
