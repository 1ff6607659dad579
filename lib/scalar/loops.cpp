#include "scalar/loops.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "scalar/elementwise.hpp"
#include "scalar/lane_choice.hpp"
#include "scalar/prune.hpp"

namespace tendril::detail::scalar {
namespace {

/// The least time that is worth a thread.
constexpr double kTimeForThread = 60'000;
/// The most terms that are added one after another, and the most parts of a sum for threads.
constexpr std::int64_t kTermsInBlock = 128;
constexpr std::int64_t kSharedBlocks = 64;
/// The most instructions of an unrolled loop, and of the body of one that is unrolled in part.
constexpr std::int64_t kUnrolledLoop = 200;
constexpr std::int64_t kUnrolledBody = 80;

/// What a value has become. For data that is `base`. An index is in lane i
/// `base * scale + offset + i * stride + offsets[i]`.
struct Copy {
  Ref base = kNone;
  std::int64_t scale = 1;
  std::int64_t offset = 0;
  std::int64_t stride = 0;
  Ref offsets = kNone;
};

using Body = absl::FunctionRef<Refs(const Copy& counter, const Refs& carries)>;

class Arranger {
 public:
  Arranger(const Code& source, const Target& target)
      : source_(source),
        choices_(choose_lanes(source, target)),
        variation_(source),
        copies_(source.instructions.size()),
        code_(target) {
    code_.buffers() = source.buffers;
  }

  ArrangedCode run() && {
    copy_body(source_.regions[0]);
    return {std::move(code_).finish(), choices_[0].time};
  }

 private:
  Ref data(Ref ref) const { return ref == kNone ? kNone : copies_[ref].base; }

  /// That of lane 0, without `offsets`.
  Ref whole(const Copy& index) {
    return code_.advance(
        index.base == kNone ? kNone : code_.advance(kNone, index.base, index.scale), kNone,
        index.offset);
  }

  /// a + b * scale, of i64 lanes that may be missing.
  Ref add_lanes(Ref a, Ref b, std::int64_t scale) {
    if (b == kNone || scale == 0) {
      return a;
    }
    b = code_.with_constant(Op::multiply, Type::i64, b, static_cast<std::uint64_t>(scale));
    return a == kNone ? b : code_.apply(Op::add, Type::i64, a, b);
  }

  Copy advanced(Copy a, const Copy& b, std::int64_t scale) {
    if (b.base != kNone && a.base == kNone) {
      a.base = b.base;
      a.scale = b.scale * scale;
    } else if (b.base != kNone) {
      a.base = code_.advance(code_.advance(kNone, a.base, a.scale), b.base, b.scale * scale);
      a.scale = 1;
    }
    a.offset += b.offset * scale;
    a.stride += b.stride * scale;
    a.offsets = add_lanes(a.offsets, b.offsets, scale);
    return a;
  }

  Copy copy_of_conversion(const Instruction& it) {
    const Copy& from = copies_[it.in[0]];
    if (it.from == Type::index) {
      const Ref numbers = code_.emit({.op = Op::lane_numbers, .type = Type::i64, .lanes = lanes_});
      const Ref first = code_.convert(Type::i64, Type::index, whole(from));
      return {add_lanes(add_lanes(first, numbers, from.stride), from.offsets, 1)};
    }
    if (it.type == Type::index && code_[from.base].lanes > 1) {
      return {.offsets = from.base};
    }
    return {code_.convert(it.type, it.from, from.base)};
  }

  Ref copy_of_access(Instruction it) {
    const Copy& at = copies_[it.in[0]];
    it.in = {at.base, at.offsets, data(it.in[2])};
    it.immediate += at.offset;
    it.stride = at.stride;
    it.lanes = at.stride != 0 || at.offsets != kNone ? lanes_ : 1;
    return code_.emit(it);
  }

  Ref in_active_lanes(Ref mask) {
    return active_ == kNone ? mask : code_.combine_masks(Op::bit_and, mask, active_);
  }

  void copy(Ref ref) {
    Instruction it = source_[ref];
    Copy& found = copies_[ref];
    if (it.op == Op::region) {
      copy_region(source_.region_of(it), choices_[it.immediate]);
    } else if (it.op == Op::advance) {
      found = advanced(it.in[0] == kNone ? Copy() : copies_[it.in[0]],
                       it.in[1] == kNone ? Copy{.offset = 1} : copies_[it.in[1]], it.immediate);
    } else if (it.op == Op::pin) {
      found = copies_[it.in[0]];
      it.in[0] = found.base;
      found.base = code_.emit(it);
    } else if (it.op == Op::convert) {
      found = copy_of_conversion(it);
    } else if (it.op == Op::load || it.op == Op::store) {
      found = {copy_of_access(it)};
    } else if (it.op == Op::check) {
      code_.check(in_active_lanes(data(it.in[0])), data(it.in[1]), it.immediate);
    } else {
      it.in = {data(it.in[0]), data(it.in[1]), data(it.in[2])};
      found = {code_.emit(it)};
    }
  }

  Ref carried(Ref ref) {
    return source_[ref].type == Type::index ? whole(copies_[ref]) : data(ref);
  }

  /// Gives the next value of each carry.
  Refs copy_body(const Region& region, const Refs& carries = {}) {
    for (std::size_t i = 0; i < carries.size(); ++i) {
      copies_[region.carries[i].variable] = {carries[i]};
    }
    for (const Ref ref : region.body) {
      copy(ref);
    }
    Refs next;
    for (const Carry& carry : region.carries) {
      next.push_back(code_.splat(carried(carry.next), lanes_of(carry)));
    }
    return next;
  }

  int lanes_of(const Carry& carry) const { return variation_.varies(carry.variable) ? lanes_ : 1; }

  Refs firsts_of(const Region& region) {
    Refs firsts;
    for (const Carry& carry : region.carries) {
      firsts.push_back(code_.splat(carried(carry.first), lanes_of(carry)));
    }
    return firsts;
  }

  /// A branch, or a loop with a test.
  Refs copy_guarded(const Region& region) {
    const bool repeats = region.kind == Region::Kind::repeated;
    const bool diverges =
        lanes_ > 1 && variation_.varies(repeats ? region.carries[0].variable : region.condition);
    Refs firsts = firsts_of(region);
    Ref test = repeats ? firsts[0] : data(region.condition);
    test = diverges ? code_.splat(in_active_lanes(test), lanes_) : test;
    if (repeats) {
      firsts[0] = test;
    }
    const Refs variables = variables_of(code_.open({.kind = region.kind,
                                                    .condition = repeats ? kNone : test,
                                                    .is_rare = region.is_rare,
                                                    .carries = carries_from(firsts)}));
    const Ref outer = std::exchange(active_, !diverges ? active_ : repeats ? variables[0] : test);
    Refs next = copy_body(region, variables);
    for (std::size_t i = 0; diverges && i < next.size(); ++i) {
      next[i] = code_.select(code_[variables[i]].type, active_, next[i], variables[i]);
    }
    active_ = outer;
    return code_.close(next);
  }

  /// `time` is that of all iterations if threads may share them, and otherwise 0.
  Refs loop(std::int64_t count, const Refs& firsts, Body body, double time = 0) {
    if (count <= 1) {
      return count == 0 ? firsts : body({}, firsts);
    }
    const bool shares = is_worth_threads(time);
    const Region& region = code_.open(
        {.count = count,
         .grain = shares
                      ? std::llround(std::ceil(kTimeForThread / time * static_cast<double>(count)))
                      : 0,
         .carries = carries_from(firsts)});
    const bool was_shared = std::exchange(is_shared_, is_shared_ || shares);
    const Refs next = body({region.counter}, variables_of(region));
    is_shared_ = was_shared;
    return code_.close(next);
  }

  bool is_worth_threads(double time) const {
    return code_.target().has_threads && !is_shared_ && time >= 2 * kTimeForThread;
  }

  /// Runs `count` vectors of `step` iterations each.
  Refs iterate(const Region& region, Copy start, std::int64_t count, int step, double time = 0) {
    const auto run = [&](const Copy& from, std::int64_t vectors, Refs carries) {
      for (std::int64_t i = 0; i < vectors; ++i) {
        copies_[region.counter] = advanced(from, {.offset = i}, step);
        carries = copy_body(region, carries);
      }
      return carries;
    };
    const std::int64_t size = std::ssize(region.body) + 1;
    const bool unrolls =
        region.is_independent && code_.target().vector_bytes > 0 &&
        std::ranges::none_of(region.body, [&](Ref ref) { return source_[ref].op == Op::region; });
    const std::int64_t group = !unrolls ? 1
                               : count <= kUnrolledLoop / size
                                   ? count
                                   : std::clamp<std::int64_t>(kUnrolledBody / size, 1, 4);
    const Refs carries = loop(
        count / group, firsts_of(region),
        [&](const Copy& counter, const Refs& now) {
          const Copy from = advanced(start, counter, group * step);
          // Few sums would each wait for the last addition, so a group's terms are added apart.
          const bool adds_apart = group > 1 && count > group && !now.empty() && now.size() <= 2;
          return adds_apart ? combined(region, now, run(from, group, firsts_of(region)))
                            : run(from, group, now);
        },
        time);
    return run(advanced(start, {.offset = count - count % group}, step), count % group, carries);
  }

  Refs combined(const Region& region, Refs a, const Refs& b) {
    for (std::size_t i = 0; i < a.size(); ++i) {
      a[i] = compute(code_, region.combine, region.dtype, a[i], b[i]);
    }
    return a;
  }

  /// Threads leave the totals of their blocks in memory.
  Refs total_of_shared_blocks(const Region& region, std::int64_t count, double time,
                              absl::FunctionRef<Refs(const Copy&)> total_of_block) {
    const Refs firsts = firsts_of(region);
    const std::int64_t slot = code_.target().vector_bytes;
    const std::int64_t row = slot * std::ssize(firsts);
    const Ref totals = code_.address_of({Buffer::Role::work, uint8, count * row});
    const auto access = [&](Ref base, const Copy& block, std::size_t i, Ref stored) {
      const Instruction like = code_[firsts[i]];
      return code_.emit({.op = stored == kNone ? Op::load : Op::store,
                         .type = like.type,
                         .lanes = like.lanes,
                         .in = {code_.advance(base, whole(block), row), kNone, stored},
                         .immediate = static_cast<std::int64_t>(i) * slot,
                         .stride = width_of(like.type)});
    };
    const auto store = [&](const Copy& block, const Refs& /*none*/) {
      const Refs found = total_of_block(block);
      for (std::size_t i = 0; i < found.size(); ++i) {
        access(totals, block, i, found[i]);
      }
      return Refs();
    };
    loop(count, {}, store, time);
    const Ref written = code_.apply(Op::pin, Type::index, totals);
    return loop(count, firsts, [&](const Copy& block, const Refs& sofar) {
      Refs found;
      for (std::size_t i = 0; i < sofar.size(); ++i) {
        found.push_back(access(written, block, i, kNone));
      }
      return combined(region, sofar, found);
    });
  }

  /// `iterate`, for a region that gathers terms.
  Refs total(const Region& region, const Copy& start, std::int64_t count, int step, double time) {
    const bool shares = count > 1 && is_worth_threads(time);
    if (count <= kTermsInBlock && !shares) {
      return iterate(region, start, count, step);
    }
    std::int64_t block = shares ? (count + kSharedBlocks - 1) / kSharedBlocks : kTermsInBlock;
    while (count / block > kTermsInBlock) {
      block *= kTermsInBlock;
    }
    const auto total_of_block = [&](const Copy& number) {
      return total(region, advanced(start, number, block * step), block, step, 0);
    };
    Refs found =
        shares ? total_of_shared_blocks(region, count / block, time, total_of_block)
               : loop(count / block, firsts_of(region), [&](const Copy& number, const Refs& sofar) {
                   return combined(region, sofar, total_of_block(number));
                 });
    if (const std::int64_t rest = count % block; rest > 0) {
      const Copy from = advanced(start, {.offset = count - rest}, step);
      found = combined(region, found, total(region, from, rest, step, 0));
    }
    return found;
  }

  Refs copy_counted(const Region& region, const Copy& start, std::int64_t count, int step,
                    double time) {
    if (region.is_independent && !region.carries.empty()) {
      return total(region, start, count, step, time);
    }
    return iterate(region, start, count, step, region.is_independent ? time : 0);
  }

  /// Combines the `count` lanes of each value.
  Refs across_lanes(const Region& region, const Refs& values, int count) {
    const auto lanes_from = [&](int first, int lanes) {
      Refs parts;
      for (const Ref value : values) {
        parts.push_back(code_.emit({.op = Op::lanes_from,
                                    .type = code_[value].type,
                                    .lanes = lanes,
                                    .in = {value, kNone, kNone},
                                    .immediate = first}));
      }
      return parts;
    };
    if (count == 1) {
      return values;
    }
    const int low = static_cast<int>(std::bit_floor(static_cast<unsigned>(count - 1)));
    const Refs lower = lanes_from(0, low);
    const Refs upper = lanes_from(low, count - low);
    if (count == 2 * low) {
      return across_lanes(region, combined(region, lower, upper), low);
    }
    const Refs first = across_lanes(region, lower, low);
    return combined(region, first, across_lanes(region, upper, count - low));
  }

  /// Whole vectors, and then one with fewer lanes.
  Refs copy_in_lanes(const Region& region, const LaneChoice& choice) {
    variation_.follow(region);
    const auto part = [&](std::int64_t first, std::int64_t count, int lanes, double time) {
      lanes_ = lanes;
      const Copy start{.offset = first, .stride = lanes > 1 ? 1 : 0};
      return across_lanes(region, copy_counted(region, start, count, lanes, time), lanes);
    };
    Refs found = part(0, region.count / choice.lanes, choice.lanes, choice.time);
    if (const auto rest = static_cast<int>(region.count % choice.lanes); rest > 0) {
      found = combined(region, found, part(region.count - rest, 1, rest, 0));
    }
    lanes_ = 1;
    variation_.forget();
    return found;
  }

  void copy_region(const Region& region, const LaneChoice& choice) {
    Refs results;
    if (region.kind != Region::Kind::counted) {
      results = copy_guarded(region);
    } else if (is_in_lanes_) {
      results = copy_counted(region, {}, region.count, 1, 0);
    } else if (choice.lanes == 1) {
      results = copy_counted(region, {}, region.count, 1, choice.time);
    } else {
      is_in_lanes_ = true;
      results = copy_in_lanes(region, choice);
      is_in_lanes_ = false;
    }
    for (std::size_t i = 0; i < results.size(); ++i) {
      copies_[region.carries[i].result] = {results[i]};
    }
  }

  const Code& source_;
  std::vector<LaneChoice> choices_;
  Variation variation_;
  std::vector<Copy> copies_;
  Builder code_;
  bool is_in_lanes_ = false;
  bool is_shared_ = false;
  int lanes_ = 1;
  /// The lanes that have entered the regions around, or kNone for all.
  Ref active_ = kNone;
};

}  // namespace

ArrangedCode arrange_loops(Code code, const Target& target) {
  prune(code);
  ArrangedCode arranged = Arranger(code, target).run();
  prune(arranged.code);
  return arranged;
}

}  // namespace tendril::detail::scalar
