#include "scalar/work_memory.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

namespace tendril::detail::scalar {
namespace {

/// Times count the instructions of the outermost region.
struct Life {
  std::size_t first = std::numeric_limits<std::size_t>::max();
  std::size_t last = 0;
};

/// Buffers whose addresses pass through one carry cannot be told apart, and live as one group.
class Lives {
 public:
  explicit Lives(const Code& code)
      : code_(code),
        buffer_of_(code.instructions.size(), kNone),
        groups_(code.buffers.size()),
        lives_(code.buffers.size()) {
    std::iota(groups_.begin(), groups_.end(), 0);
    for (const Ref ref : code.regions[0].body) {
      visit(ref);
      ++now_;
    }
  }

  const Life& operator[](Ref buffer) const { return lives_[group_of(buffer)]; }

 private:
  Ref group_of(Ref buffer) const {
    while (groups_[buffer] != buffer) {
      buffer = groups_[buffer];
    }
    return buffer;
  }

  void extend(Ref buffer, const Life& to) {
    Life& life = lives_[group_of(buffer)];
    life = {std::min(life.first, to.first), std::max(life.last, to.last)};
  }

  void visit(Ref ref) {
    const Instruction& next = code_[ref];
    if (next.op == Op::buffer) {
      buffer_of_[ref] = static_cast<Ref>(next.immediate);
    } else if ((next.op == Op::advance || next.op == Op::pin) && next.in[0] != kNone) {
      buffer_of_[ref] = buffer_of_[next.in[0]];
    } else if (next.op == Op::load || next.op == Op::store) {
      extend(buffer_of_[next.in[0]], {now_, now_});
    } else if (next.op == Op::region) {
      visit(code_.region_of(next));
    }
  }

  void visit(const Region& region) {
    for (const Carry& carry : region.carries) {
      buffer_of_[carry.variable] = buffer_of_[carry.result] = buffer_of_[carry.first];
    }
    for (const Ref ref : region.body) {
      visit(ref);
    }
    for (const Carry& carry : region.carries) {
      if (buffer_of_[carry.first] != kNone) {
        extend(buffer_of_[carry.first], (*this)[buffer_of_[carry.next]]);
        groups_[group_of(buffer_of_[carry.next])] = group_of(buffer_of_[carry.first]);
      }
    }
  }

  const Code& code_;
  /// For each value that is an address.
  Refs buffer_of_;
  Refs groups_;
  std::vector<Life> lives_;
  std::size_t now_ = 0;
};

}  // namespace

void place_work_buffers(Code& code, std::int64_t alignment) {
  const Lives lives(code);
  Refs waiting;
  for (Ref i = 0; i < std::ssize(code.buffers); ++i) {
    if (code.buffers[i].role == Buffer::Role::work && lives[i].first <= lives[i].last) {
      waiting.push_back(i);
    }
  }
  std::ranges::stable_sort(waiting, {}, [&](Ref i) { return lives[i].first; });

  const auto end_of = [&](Ref i) {
    return (code.buffers[i].position + code.buffers[i].bytes() + alignment - 1) / alignment *
           alignment;
  };
  // In the order of their offsets.
  Refs in_use;
  for (const Ref i : waiting) {
    std::erase_if(in_use, [&](Ref other) { return lives[other].last < lives[i].first; });
    code.buffers[i].position = 0;
    auto above = in_use.begin();
    for (; above != in_use.end() && end_of(i) > code.buffers[*above].position; ++above) {
      code.buffers[i].position = end_of(*above);
    }
    in_use.insert(above, i);
    code.work_bytes = std::max(code.work_bytes, end_of(i));
  }
}

}  // namespace tendril::detail::scalar
