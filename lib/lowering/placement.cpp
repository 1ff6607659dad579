#include "lowering/placement.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <map>
#include <ranges>

namespace tendril::detail::lowering {
namespace {

/// Computing a node where it is read is a recursion, which must fit on any thread's stack.
constexpr int kDeepest = 200;
constexpr std::size_t kMostCopies = 8;
constexpr std::int64_t kLargeBytes = 8 << 20;

/// A place where a node is read.
struct Site {
  bool operator==(const Site& other) const {
    return nest == other.nest && loops == other.loops && is_repeated == other.is_repeated;
  }

  std::size_t nest;
  /// Numbers from `kMaxLoops` on stand for other functions of the nest's loops, or for sums.
  Loops loops;
  /// Whether each element would be computed many times there, or must come from memory.
  bool is_repeated = false;
  int depth = 0;
};

constexpr int kMaxLoops = 64;

/// What it takes to compute an element again from memory.
struct Effort {
  double cost = 0;
  /// How many arrays of about its own size that reads.
  int streams = 1;
  bool is_cheap = false;
};

bool is_barrier(const Node* node) {
  return node->kind == Node::Kind::update || node->kind == Node::Kind::control;
}

double bytes_of(const Node& node) {
  return static_cast<double>(node.size() * itemsize(node.dtype));
}

/// Whether `node` is `whole`, or a view of it.
bool shows(const Node& node, const Node& whole) {
  return &node == &whole || (node.kind == Node::Kind::view && !node.reads.empty() &&
                             shows(*node.reads[0].node, whole));
}

class Placer {
 public:
  Placer(const Graph& graph, const Axes& axes)
      : axes_(axes), efforts_(graph.nodes().size()), sites_(graph.nodes().size()) {
    result_.needs.resize(graph.nodes().size());
    result_.last_readers.resize(graph.nodes().size());
    for (const Node& node : graph.nodes()) {
      efforts_[node.number] = effort_of(node);
    }
    for (const Node* output : graph.top().outputs) {
      require(*output, Need::dense);
    }
    place(graph.top());
  }

  Placement take() && { return std::move(result_); }

 private:
  /// A nest that is being filled. Later ones have lower stages.
  struct Draft {
    int stage;
    Nest nest;
  };

  Effort effort_of(const Node& node) const {
    const bool is_view = node.kind == Node::Kind::view;
    if (!is_view && node.kind != Node::Kind::computed) {
      return {};
    }
    Effort effort{is_view ? 0 : node.cost, 0};
    bool has_loop = false;
    for (const auto& [operand, links] : node.reads) {
      if (operand->size() * 4 > node.size()) {
        const double terms =
            std::max(1.0, static_cast<double>(operand->size()) / static_cast<double>(node.size()));
        effort.cost += efforts_[operand->number].cost * (is_view ? 1 : terms);
        effort.streams += efforts_[operand->number].streams;
      }
      for (std::size_t axis = 0; axis < links.size(); ++axis) {
        has_loop = has_loop ||
                   (links[axis].kind == Link::Kind::reduced && axes_.is_looped(*operand, axis));
      }
    }
    const double most = effort.streams > 0 ? 2 : bytes_of(node) > kLargeBytes ? 256 : 16;
    effort.is_cheap = is_view || (axes_.is_large(node) && !has_loop && !node.has_check &&
                                  effort.streams <= 1 && effort.cost <= most);
    return effort.is_cheap ? effort : Effort();
  }

  void require(const Node& node, Need need) {
    result_.needs[node.number] = std::max(result_.needs[node.number], need);
  }

  void note_reader(const Node& node, std::size_t reader) {
    result_.last_readers[node.number] = std::max(result_.last_readers[node.number], reader);
  }

  /// What reading through these links takes, if the reader's `varying` axes have no constant
  /// coordinates.
  Need need_of(const Read& read, std::uint64_t varying) const {
    Need need = Need::none;
    for (std::size_t axis = 0; axis < read.links.size(); ++axis) {
      const Link& link = read.links[axis];
      const int moving = std::popcount(link.axes & varying);
      if (read.node->shape[axis] == 1) {
        continue;
      }
      if (link.kind == Link::Kind::merged && moving > 0) {
        return Need::dense;
      }
      if (link.kind == Link::Kind::dynamic ||
          (link.kind == Link::Kind::mapped &&
           moving > (axes_.is_looped(*read.node, axis) ? 1 : 0))) {
        need = Need::memory;
      }
    }
    return need;
  }

  Site site_through(const Node& reader, const Read& read, const Site& site) {
    Site found{site.nest, {}, site.is_repeated, site.depth + 1};
    std::uint64_t followed = 0;
    for (std::size_t axis = 0; axis < read.links.size(); ++axis) {
      const Link& link = read.links[axis];
      followed |= link.axes;
      const bool moves =
          link.kind == Link::Kind::reduced || (link.axes & axes_.looped_axes(reader)) != 0;
      found.loops.push_back(link.kind == Link::Kind::same                ? site.loops[link.axis]
                            : moves && axes_.is_looped(*read.node, axis) ? next_loop_++
                                                                         : -1);
    }
    for (std::size_t axis = 0; axis < site.loops.size(); ++axis) {
      found.is_repeated =
          found.is_repeated || (site.loops[axis] >= 0 && (followed >> axis & 1) == 0);
    }
    return found;
  }

  bool is_in_segment(const Node& node) const {
    return node.block == segment_.front()->block && node.number >= segment_.front()->number;
  }

  /// Whether an update may write its part in the loops that read `node`.
  bool is_safe_for_update(const Node& node, const Site& site) const {
    const Node& barrier = *segment_.back();
    if (barrier.update == nullptr || site.nest != 0) {
      return true;
    }
    const Node& old = *barrier.reads[0].node;
    const bool is_followed = &node != &old && node.kind == Node::Kind::view && is_in_segment(node);
    if (is_followed || !shows(node, old)) {
      return true;
    }
    // Each iteration must read only what no other writes.
    const Links& written = barrier.update->selection.whole.links;
    const Loops& loops = drafts_[0].nest.roots[0].loops;
    std::int64_t matched = 0;
    for (std::size_t axis = 0; &node == &old && axis < written.size(); ++axis) {
      matched += written[axis].kind == Link::Kind::same && site.loops[axis] >= 0 &&
                         site.loops[axis] == loops[written[axis].axis]
                     ? 1
                     : 0;
    }
    return matched == std::ssize(drafts_[0].nest.sizes);
  }

  void add_site(const Node& node, const Site& site) {
    is_safe_ = is_safe_ && is_safe_for_update(node, site);
    if (!is_in_segment(node)) {
      require(node, Need::kept);
      return;
    }
    auto& sites = sites_[node.number];
    if (const auto known = std::ranges::find(sites, site); known != sites.end()) {
      known->depth = std::max(known->depth, site.depth);
    } else {
      sites.push_back(site);
    }
  }

  /// The node is computed at each of `sites`, and with `passed` also wherever it is wanted later.
  void read_operands(const Node& node, std::span<const Site> sites, Need passed = Need::none) {
    const std::uint64_t varying =
        passed == Need::memory ? ~std::uint64_t{0} : axes_.looped_axes(node);
    for (const Read& read : node.reads) {
      const Need need = std::max(passed, need_of(read, varying));
      require(*read.node, need);
      note_reader(*read.node, node.kind == Node::Kind::view
                                  ? std::max(node.number, result_.last_readers[node.number])
                                  : node.number);
      for (const Site& site : sites) {
        Site found = site_through(node, read, site);
        found.is_repeated =
            found.is_repeated || need_of(read, axes_.looped_axes(node)) != Need::none;
        add_site(*read.node, found);
      }
    }
  }

  /// Its site in a nest whose loops are its own looped axes.
  Site own_site(const Node& node, int stage) {
    Site site{};
    std::vector<std::int64_t> sizes;
    for (std::size_t axis = 0; axis < node.shape.size(); ++axis) {
      site.loops.push_back(axes_.is_looped(node, axis) ? static_cast<int>(sizes.size()) : -1);
      if (site.loops.back() >= 0) {
        sizes.push_back(node.shape[axis]);
      }
    }
    const auto [entry, is_new] = numbers_.try_emplace({stage, sizes}, drafts_.size());
    if (is_new) {
      drafts_.push_back({stage, {sizes}});
    }
    site.nest = entry->second;
    return site;
  }

  /// Whether the site's nest visits each element of the node exactly once.
  bool covers(const Node& node, const Site& site) const {
    std::int64_t count = 0;
    for (std::size_t axis = 0; axis < site.loops.size(); ++axis) {
      if (axes_.is_looped(node, axis) && (site.loops[axis] < 0 || site.loops[axis] >= kMaxLoops)) {
        return false;
      }
      count += site.loops[axis] >= 0 ? 1 : 0;
    }
    const Nest& nest = drafts_[site.nest].nest;
    return !site.is_repeated && nest.barrier == nullptr && count == std::ssize(nest.sizes);
  }

  void add_root(const Node& node, Site site) {
    drafts_[site.nest].nest.roots.push_back({&node, site.loops});
    site.depth = 0;
    read_operands(node, {&site, 1});
  }

  void place(const Node& node) {
    const auto sites = std::exchange(sites_[node.number], {});
    const Need need = result_.needs[node.number];
    const bool is_view = node.kind == Node::Kind::view;
    if ((sites.empty() && need == Need::none && !node.has_check) ||
        (!is_view && node.kind != Node::Kind::computed)) {
      return;
    }
    if (is_view && need != Need::dense) {
      read_operands(node, sites, need);
      return;
    }
    const auto stage_of = [&](const Site& site) { return drafts_[site.nest].stage; };
    const bool is_wanted_whole = need != Need::none || node.has_check;
    const bool can_stay = !sites.empty() && std::ranges::none_of(sites, [&](const Site& site) {
      return site.is_repeated || site.depth > kDeepest;
    }) && !(node.has_many_pieces && axes_.is_large(node));
    if (can_stay && !is_wanted_whole &&
        (sites.size() == 1 || (efforts_[node.number].is_cheap && sites.size() <= kMostCopies))) {
      read_operands(node, sites);
      return;
    }
    if (sites.empty()) {
      add_root(node, own_site(node, 1));
      return;
    }
    const Site& first = *std::ranges::max_element(sites, {}, stage_of);
    const bool joins = covers(node, first) &&
                       std::ranges::count(sites, stage_of(first), stage_of) == 1 &&
                       !(node.has_many_pieces && axes_.is_large(node));
    if (!joins || sites.size() > 1) {
      require(node, Need::kept);
    }
    add_root(node, joins ? first : own_site(node, stage_of(first) + 1));
  }

  void place(const Control& control) {
    for (const Node* input : control.inputs) {
      require(*input, Need::kept);
      note_reader(*input, control.last_node);
    }
    for (const Block* body : control.bodies) {
      for (std::size_t i = 0; i < body->outputs.size(); ++i) {
        const bool is_stacked = control.kind == Control::Kind::scan && i >= control.carries.size();
        require(*body->outputs[i],
                is_stacked && body->outputs[i]->size() > 0 ? Need::dense : Need::kept);
      }
      place(*body);
    }
  }

  /// Nodes of which only the last may be a barrier. With `fuses`, an update computes its values in
  /// its own loops. Returns false if that would be wrong.
  bool place_segment(std::span<Node* const> segment, bool fuses) {
    segment_ = segment;
    drafts_.clear();
    numbers_.clear();
    is_safe_ = true;
    const Node& last = *segment.back();
    if (last.update != nullptr) {
      const Node& part = *last.update->part;
      require(*last.reads[0].node, Need::kept);
      note_reader(*last.reads[0].node, last.number);
      for (const Read& read : part.reads) {
        // The first has the values, and the others the indices.
        require(*read.node, fuses && &read == part.reads.data() ? Need::none : Need::kept);
      }
      const Site site = own_site(part, 0);
      drafts_[0].nest.barrier = &last;
      add_root(part, site);
    } else if (last.kind == Node::Kind::control) {
      drafts_.push_back({0, {.barrier = &last}});
    }
    for (const Node* node : std::views::reverse(segment)) {
      place(*node);
    }
    return is_safe_;
  }

  void place(const Block& block) {
    for (const Node* output : block.outputs) {
      note_reader(*output, std::numeric_limits<std::size_t>::max());
    }
    std::vector<Nest> nests;
    for (std::span<Node* const> rest = block.nodes; !rest.empty();) {
      std::size_t length = 1;
      while (length < rest.size() && !is_barrier(rest[rest.size() - length - 1])) {
        ++length;
      }
      if (rest.back()->kind == Node::Kind::control) {
        place(*rest.back()->control);
      }
      if (!place_segment(rest.last(length), true)) {
        place_segment(rest.last(length), false);
      }
      rest = rest.first(rest.size() - length);
      std::ranges::stable_sort(drafts_, {}, &Draft::stage);
      for (Draft& draft : drafts_) {
        std::ranges::reverse(draft.nest.roots);
        nests.push_back(std::move(draft.nest));
      }
    }
    std::ranges::reverse(nests);
    result_.nests[&block] = std::move(nests);
  }

  const Axes& axes_;
  Placement result_;
  std::vector<Effort> efforts_;
  std::vector<absl::InlinedVector<Site, 1>> sites_;
  int next_loop_ = kMaxLoops;

  // Of the segment that is being placed.
  std::span<Node* const> segment_;
  std::vector<Draft> drafts_;
  std::map<std::pair<int, std::vector<std::int64_t>>, std::size_t> numbers_;
  bool is_safe_ = true;
};

}  // namespace

Placement place_nodes(const Graph& graph, const Axes& axes) { return Placer(graph, axes).take(); }

}  // namespace tendril::detail::lowering
