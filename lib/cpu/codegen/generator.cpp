#include "cpu/codegen/generator.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>
#include <utility>

#include <absl/container/flat_hash_map.h>

#include "cpu/codegen/uses.hpp"

namespace tendril::detail::cpu {
namespace {

using namespace scalar;

/// A value that is read again so soon is worth a free register.
constexpr std::int32_t kSoon = 12;
/// So many registers are left to the body of a loop, however many carries it has.
constexpr int kSpareRegisters = 4;

template <class T>
void fmod_loop(void* out, const void* a, const void* b, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    static_cast<T*>(out)[i] = std::fmod(static_cast<const T*>(a)[i], static_cast<const T*>(b)[i]);
  }
}

Loop loop_of(const Instruction& call) {
  const auto function = static_cast<std::size_t>(call.immediate);
  if (function == kFmod) {
    return call.type == Type::f32 ? fmod_loop<float> : fmod_loop<double>;
  }
  return loop(function, call.type == Type::f32 ? float32 : float64, Form::arrays);
}

class Generator {
 public:
  Generator(const Code& code, Assembler& assembler, int slot_bytes, ShareFunction share)
      : code_(code),
        out_(assembler),
        slot_bytes_(slot_bytes),
        share_(share),
        uses_(code),
        values_(code.instructions.size()),
        holders_{Refs(assembler.registers().data, kNone), Refs(assembler.registers().index, kNone)},
        slot_count_(kScratchSlots + assembler.registers().slots) {}

  Generated run() && {
    result_.addresses = out_.slot(slot_count_).at;
    slot_count_ += static_cast<int>(code_.buffers.size() * sizeof(void*)) / slot_bytes_ + 1;
    out_.bind(out_.new_label());
    out_.enter();
    write_body(code_.regions[0]);
    out_.leave(0);
    result_.frame_bytes = out_.slot(slot_count_).at;
    return std::move(result_);
  }

 private:
  struct Value {
    Place in_register;
    /// Its place in memory, if it has one, and whether it is there.
    Place home;
    bool is_saved = false;
    bool owns_home = false;
  };

  struct Move {
    Place to;
    Place from;
    Ref like;
  };

  /// Where a value must be at both ends of a region.
  struct Assignment {
    Ref ref;
    Place place;
    bool is_saved = false;
  };

  Place::Kind kind_of(Ref ref) const {
    return code_[ref].type == Type::index ? Place::Kind::index_register
                                          : Place::Kind::data_register;
  }
  Refs& holders(Place::Kind kind) { return holders_[static_cast<std::size_t>(kind)]; }
  Ref& holder(Place place) { return holders(place.kind)[place.at]; }
  int free_count(Place::Kind kind) {
    return static_cast<int>(std::ranges::count(holders(kind), kNone));
  }

  Place place_of(Ref ref) const {
    if (ref == kNone) {
      return {};
    }
    return values_[ref].in_register.exists() ? values_[ref].in_register : values_[ref].home;
  }

  bool is_dead(Ref ref) const { return uses_.next(ref, now_ + 1) == Uses::kNever; }

  Place new_slot() {
    if (free_slots_.empty()) {
      return out_.slot(slot_count_++);
    }
    const Place slot = free_slots_.back();
    free_slots_.pop_back();
    return slot;
  }

  void save(Ref ref) {
    Value& value = values_[ref];
    if (!value.home.exists()) {
      value.home = new_slot();
      value.owns_home = true;
    }
    if (!std::exchange(value.is_saved, true)) {
      out_.move(value.home, value.in_register, code_[ref]);
    }
  }

  void hold(Ref ref, Place place) {
    holder(place) = ref;
    values_[ref].in_register = place;
  }

  void drop(Ref ref) {
    if (const Place place = std::exchange(values_[ref].in_register, {}); place.exists()) {
      holder(place) = kNone;
    }
  }

  void release_if_dead(Ref ref) {
    if (ref != kNone && is_dead(ref)) {
      drop(ref);
      if (std::exchange(values_[ref].owns_home, false)) {
        free_slots_.push_back(values_[ref].home);
      }
    }
  }

  Refs all_held() const {
    Refs held;
    for (const Refs& of_kind : holders_) {
      std::ranges::copy_if(of_kind, std::back_inserter(held), [](Ref ref) { return ref != kNone; });
    }
    return held;
  }

  /// Empties all registers.
  void flush() {
    for (const Ref ref : all_held()) {
      if (!is_dead(ref)) {
        save(ref);
      }
      drop(ref);
    }
  }

  /// A register for `ref`, which none of `kept` gives up.
  Place take_register(Ref ref, std::span<const Ref> kept = {}) {
    const Refs& all = holders(kind_of(ref));
    auto found = std::ranges::find(all, kNone);
    if (found == all.end()) {
      found = std::ranges::max_element(all, {}, [&](Ref other) -> std::int64_t {
        // What is in memory already costs less to give up.
        return std::ranges::count(kept, other) > 0
                   ? -1
                   : (std::int64_t{uses_.next(other, now_ + 1)} - now_) *
                         (values_[other].is_saved ? 3 : 1);
      });
      save(*found);
      drop(*found);
    }
    const Place place{kind_of(ref), static_cast<std::int32_t>(found - all.begin())};
    hold(ref, place);
    return place;
  }

  Place add_to_pool(const Instruction& constant) {
    const Place place{Place::Kind::pool, static_cast<std::int32_t>(result_.pool.size())};
    const int width = width_of(constant.type);
    if (constant.op == Op::constant) {
      const auto [entry, is_new] = pooled_.try_emplace({constant.immediate, width}, place);
      if (!is_new) {
        return entry->second;
      }
    }
    result_.pool.resize(result_.pool.size() + slot_bytes_);
    for (std::int64_t lane = 0; lane < slot_bytes_ / width; ++lane) {
      std::memcpy(&result_.pool[place.at + lane * width],
                  constant.op == Op::constant ? &constant.immediate : &lane, width);
    }
    return place;
  }

  Places place_operands(const Instruction& it) {
    int in_memory = 0;
    for (std::size_t i = it.in.size(); i-- > 0;) {
      const Ref ref = it.in[i];
      if (ref == kNone || values_[ref].in_register.exists()) {
        continue;
      }
      const bool is_worth_a_register =
          std::ranges::count(it.in, ref) > 1 ||
          (uses_.next(ref, now_ + 1) <= now_ + kSoon && free_count(kind_of(ref)) > 1);
      if (!is_worth_a_register && out_.reads_memory(it, i, in_memory)) {
        ++in_memory;
      } else {
        out_.move(take_register(ref, it.in), values_[ref].home, code_[ref]);
      }
    }
    return {place_of(it.in[0]), place_of(it.in[1]), place_of(it.in[2])};
  }

  void write_call(Ref ref, const Instruction& it) {
    for (int i = 0; i < 2 && it.in[i] != kNone; ++i) {
      out_.move(out_.slot(1 + i), place_of(it.in[i]), it);
    }
    flush();
    out_.call(loop_of(it), it.lanes);
    out_.move(take_register(ref), out_.slot(0), it);
  }

  void write_check(const Instruction& it) {
    const Place mask = place_of(it.in[0]);
    if (it.in[1] == kNone) {
      out_.fail_if_any(mask, it, it.immediate + 1);
      return;
    }
    const Label passed = out_.new_label();
    out_.jump_unless_any(mask, it, passed);
    out_.move(out_.slot(0), mask, it);
    out_.move(out_.slot(1), place_of(it.in[1]), it);
    out_.leave(it.immediate + 1);
    out_.bind(passed);
  }

  void write_computation(Ref ref, const Instruction& it) {
    const Places in = it.op == Op::pin ? Places{place_of(it.in[0])} : place_operands(it);
    // The result takes the register of an operand that dies, and the last is an fma's accumulator.
    Place out;
    for (const Ref operand : it.in) {
      if (operand != kNone && is_dead(operand) &&
          values_[operand].in_register.kind == kind_of(ref)) {
        out = values_[operand].in_register;
        drop(operand);
      }
    }
    if (it.op != Op::store && out.exists()) {
      hold(ref, out);
    } else if (it.op != Op::store) {
      out = take_register(ref);
    }
    it.op == Op::pin ? out_.move(out, in[0], it) : out_.compute(it, out, in);
  }

  void write_body(const Region& region) {
    for (const Ref ref : region.body) {
      ++now_;
      const Instruction& it = code_[ref];
      if (it.op == Op::buffer) {
        const auto offset = static_cast<std::int32_t>(it.immediate * sizeof(void*));
        values_[ref] = {{}, {Place::Kind::frame, result_.addresses + offset}, true};
      } else if (it.op < Op::buffer) {
        values_[ref] = {{}, add_to_pool(it), true};
      } else if (it.op == Op::region) {
        write_region(it.immediate);
      } else if (it.op == Op::call) {
        write_call(ref, it);
      } else if (it.op == Op::check) {
        write_check(it);
      } else {
        write_computation(ref, it);
      }
      for (const Ref operand : it.in) {
        release_if_dead(operand);
      }
    }
  }

  /// As if all at once.
  void write_moves(std::vector<Move> moves) {
    std::erase_if(moves, [](const Move& move) { return move.to == move.from; });
    const auto key = [](Place place) { return std::pair(place.kind, place.at); };
    absl::flat_hash_map<std::pair<Place::Kind, std::int32_t>, int> readers;
    for (const Move& move : moves) {
      ++readers[key(move.from)];
    }
    while (!moves.empty()) {
      std::vector<Move> waiting;
      for (const Move& move : moves) {
        if (readers[key(move.to)] > 0) {
          waiting.push_back(move);
        } else {
          out_.move(move.to, move.from, code_[move.like]);
          --readers[key(move.from)];
        }
      }
      if (waiting.size() == moves.size()) {
        // Only cycles are left.
        out_.move(out_.slot(0), waiting[0].from, code_[waiting[0].like]);
        --readers[key(std::exchange(waiting[0].from, out_.slot(0)))];
      }
      moves = std::move(waiting);
    }
  }

  /// The most values of one kind that a body, which starts now, holds at once. It is all of them if
  /// the body has a loop or a call.
  int pressure_of(const Region& region, Place::Kind kind) {
    std::vector<std::int32_t> deaths;
    std::size_t most = 0;
    std::int32_t time = now_;
    for (const Ref ref : region.body) {
      if (code_[ref].op == Op::region || code_[ref].op == Op::call) {
        return static_cast<int>(holders(kind).size());
      }
      std::erase(deaths, ++time);
      if (kind_of(ref) == kind && code_[ref].op != Op::store && code_[ref].op != Op::check) {
        deaths.push_back(uses_.last(ref));
      }
      most = std::max(most, deaths.size());
      if (most > holders(kind).size()) {
        break;
      }
    }
    return static_cast<int>(most);
  }

  /// Moves the counter and the carries to their places, which are the first of the result. The
  /// others are values from outside that stay in registers.
  std::vector<Assignment> enter(std::int64_t number) {
    const Region& region = code_.regions[number];
    std::vector<Move> moves;
    if (region.counter != kNone) {
      const Place first = region.grain > 0 ? Place{Place::Kind::frame, offsetof(FrameHeader, begin)}
                                           : add_to_pool({.op = Op::constant, .type = Type::index});
      moves.push_back({{}, first, region.counter});
    }
    for (const Carry& carry : region.carries) {
      moves.push_back({{}, place_of(carry.first), carry.variable});
    }
    // A loop would store what it pushes out of the registers at each iteration.
    const bool is_loop = region.kind != Region::Kind::branch;
    if (is_loop || std::ssize(moves) > kSpareRegisters) {
      flush();
    }
    std::vector<Assignment> assignments;
    Refs placed;
    for (Move& move : moves) {
      values_[move.like] = {};
      if (std::ssize(moves) <= kSpareRegisters ||
          free_count(kind_of(move.like)) > kSpareRegisters) {
        move.to = take_register(move.like, placed);
        placed.push_back(move.like);
      } else {
        move.to = new_slot();
        values_[move.like] = {{}, move.to, true};
      }
      assignments.push_back({move.like, move.to});
    }
    if (is_loop) {
      const std::array pressures{pressure_of(region, Place::Kind::data_register),
                                 pressure_of(region, Place::Kind::index_register)};
      for (const Ref ref : uses_.outside(number)) {
        if (free_count(kind_of(ref)) > pressures[static_cast<std::size_t>(kind_of(ref))] + 1) {
          moves.push_back({take_register(ref), values_[ref].home, ref});
        }
      }
    }
    write_moves(std::move(moves));
    for (const Carry& carry : region.carries) {
      release_if_dead(carry.first);
    }
    for (const Ref ref : all_held()) {
      if (std::ranges::count(placed, ref) == 0) {
        assignments.push_back({ref, values_[ref].in_register, values_[ref].is_saved});
      }
    }
    return assignments;
  }

  /// Puts everything back where `enter` left it, with the next values in the carries' places.
  void close(const Region& region, std::span<const Assignment> assignments) {
    const std::size_t first_carry = region.counter != kNone ? 1 : 0;
    const auto carry_at = [&](std::size_t i) {
      return i >= first_carry && i - first_carry < region.carries.size()
                 ? &region.carries[i - first_carry]
                 : nullptr;
    };
    std::vector<Move> moves;
    for (std::size_t i = 0; i < assignments.size(); ++i) {
      const Ref ref = assignments[i].ref;
      moves.push_back({assignments[i].place, place_of(carry_at(i) ? carry_at(i)->next : ref), ref});
    }
    write_moves(std::move(moves));
    for (const Ref ref : all_held()) {
      drop(ref);
    }
    for (std::size_t i = 0; i < assignments.size(); ++i) {
      const auto [ref, place, is_saved] = assignments[i];
      if (carry_at(i) == nullptr) {
        hold(ref, place);
        values_[ref].is_saved = is_saved;
      } else if (place.is_register()) {
        hold(carry_at(i)->result, place);
      } else {
        values_[carry_at(i)->result] = {{}, place, true, true};
      }
    }
  }

  void write_region(std::int64_t number) {
    const Region& region = code_.regions[number];
    const Label top = out_.new_label();
    const Label end = out_.new_label();
    if (region.grain > 0) {
      flush();
      out_.share(share_, std::ssize(result_.shared_loops));
      out_.jump(end);
      out_.bind(
          result_.shared_loops
              .emplace_back(Generated::SharedLoop{out_.new_label(), region.count, region.grain})
              .entry);
      out_.enter();
    }
    const std::vector<Assignment> assignments = enter(number);
    out_.bind(top);
    if (region.kind != Region::Kind::counted) {
      const Ref test = region.condition != kNone ? region.condition : region.carries[0].variable;
      out_.jump_unless_any(place_of(test), code_[test], end);
    }
    for (const Carry& carry : region.carries) {
      release_if_dead(carry.variable);
    }
    write_body(region);
    ++now_;
    close(region, assignments);
    if (region.kind == Region::Kind::repeated) {
      out_.jump(top);
    } else if (region.grain > 0) {
      out_.count(assignments[0].place, {Place::Kind::frame, offsetof(FrameHeader, end)}, top);
      out_.leave(0);
      flush();
    } else if (region.kind == Region::Kind::counted) {
      out_.count(assignments[0].place,
                 add_to_pool({.op = Op::constant, .type = Type::index, .immediate = region.count}),
                 top);
    }
    out_.bind(end);
    release_if_dead(region.counter);
    for (const Carry& carry : region.carries) {
      release_if_dead(carry.next);
      release_if_dead(carry.result);
    }
    for (const Ref ref : uses_.outside(number)) {
      release_if_dead(ref);
    }
  }

  const Code& code_;
  Assembler& out_;
  int slot_bytes_;
  ShareFunction share_;
  Uses uses_;
  std::int32_t now_ = 0;
  std::vector<Value> values_;
  /// The value in each register, by kind.
  std::array<Refs, 2> holders_;
  int slot_count_;
  std::vector<Place> free_slots_;
  /// By bits and width.
  absl::flat_hash_map<std::pair<std::int64_t, int>, Place> pooled_;
  Generated result_;
};

}  // namespace

Generated generate(const Code& code, Assembler& assembler, int slot_bytes, ShareFunction share) {
  return Generator(code, assembler, slot_bytes, share).run();
}

}  // namespace tendril::detail::cpu
