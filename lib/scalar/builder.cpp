#include "scalar/builder.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include <absl/hash/hash.h>

namespace tendril::detail::scalar {
namespace {

bool works_lane_by_lane(Op op) { return (op >= Op::add && op <= Op::call) || op == Op::check; }

}  // namespace

std::size_t Builder::Hash::operator()(const Instruction& instruction) const {
  const auto& [a, b, c] = instruction.in;
  return absl::HashOf(
      std::int64_t{a} << 32 ^ b,
      (std::int64_t{c} << 8 | static_cast<int>(instruction.op)) * 31 + instruction.lanes,
      instruction.immediate);
}

Builder::Builder(const Target& target) : target_(target) { code_.regions.emplace_back(); }

Ref Builder::append(const Instruction& instruction, std::int32_t region) {
  const auto ref = static_cast<Ref>(code_.instructions.size());
  code_.instructions.push_back(instruction);
  homes_.push_back(region);
  if (instruction.op != Op::variable) {
    code_.regions[region].body.push_back(ref);
  }
  return ref;
}

bool Builder::is_visible(Ref ref) const {
  const int depth = depth_of(ref);
  return depth < std::ssize(open_) && open_[depth] == homes_[ref];
}

Ref Builder::merged(const Instruction& instruction) {
  const auto [entry, is_new] = known_.try_emplace(instruction, kNone);
  if (!is_new && is_visible(entry->second)) {
    return entry->second;
  }
  int least = 0;
  for (const Ref operand : instruction.in) {
    least = operand == kNone ? least : std::max(least, depth_of(operand));
  }
  // Work does not leave a branch, which may not be taken.
  const bool is_free = instruction.op < Op::variable;
  auto depth = static_cast<int>(open_.size()) - 1;
  while (depth > least && (is_free || code_.regions[open_[depth]].kind != Region::Kind::branch)) {
    --depth;
  }
  return entry->second = append(instruction, open_[depth]);
}

Ref Builder::emit(Instruction instruction) {
  auto& in = instruction.in;
  if (works_lane_by_lane(instruction.op)) {
    for (const Ref operand : in) {
      instruction.lanes = std::max(instruction.lanes, operand == kNone ? 1 : code_[operand].lanes);
    }
    // A constant goes second, and others in the order of their numbers.
    if (commutes(instruction.op) && std::pair(bits_of(in[0]).has_value(), in[0]) >
                                        std::pair(bits_of(in[1]).has_value(), in[1])) {
      std::swap(in[0], in[1]);
    }
    if (const Ref shorter = simplified(instruction); shorter != kNone) {
      return splat(shorter, instruction.lanes);
    }
    for (Ref& operand : in) {
      operand = operand == kNone ? kNone : splat(operand, instruction.lanes);
    }
  }
  if (instruction.op == Op::store) {
    in[2] = splat(in[2], instruction.lanes);
    return last_store_ = append(instruction, open_.back());
  }
  const bool stays = instruction.op == Op::check || instruction.op == Op::pin;
  return stays ? append(instruction, open_.back()) : merged(instruction);
}

Ref Builder::constant(Type type, std::uint64_t bits) {
  return merged({.op = Op::constant,
                 .type = type,
                 .immediate = static_cast<std::int64_t>(bits & all_bits(type))});
}

Ref Builder::real(Type type, double value) {
  return constant(type, type == Type::f32 ? std::bit_cast<std::uint32_t>(static_cast<float>(value))
                                          : std::bit_cast<std::uint64_t>(value));
}

Ref Builder::structural_zero(Type type) {
  return merged({.op = Op::constant, .type = type, .is_structural = true});
}

std::optional<std::uint64_t> Builder::bits_of(Ref ref) const {
  if (ref == kNone || code_[ref].op != Op::constant) {
    return std::nullopt;
  }
  return static_cast<std::uint64_t>(code_[ref].immediate);
}

Ref Builder::apply(Op op, Type type, Ref a, Ref b, Ref c) {
  if (op == Op::fma && !(target_.fuses_fma && is_real(type))) {
    return apply(Op::add, type, apply(Op::multiply, type, a, b), c);
  }
  return emit({.op = op, .type = type, .in = {a, b, c}});
}

Ref Builder::with_constant(Op op, Type type, Ref a, std::uint64_t bits) {
  return apply(op, type, a, constant(type, bits));
}

Ref Builder::negative(Type type, Ref a) {
  if (code_[a].is_structural) {
    return a;
  }
  return is_real(type) ? with_constant(Op::bit_xor, type, a, sign_bit(type))
                       : apply(Op::subtract, type, constant(type, 0), a);
}

Ref Builder::shift_right_signed(Type type, Ref a, Ref count) {
  const Ref is_negative = compare(Op::less, type, a, constant(type, 0));
  const Ref shifted = apply(Op::shift_right, type, apply(Op::bit_xor, type, a, is_negative), count);
  return apply(Op::bit_xor, type, shifted, is_negative);
}

Ref Builder::convert(Type to, Type from, Ref a) {
  return to == from ? a
                    : emit({.op = Op::convert, .type = to, .from = from, .in = {a, kNone, kNone}});
}

Ref Builder::splat(Ref a, int lanes) {
  Instruction wide = code_[a];
  if (wide.lanes >= lanes) {
    return a;
  }
  wide.lanes = lanes;
  const bool can_load_again =
      wide.op == Op::load && wide.from == wide.type && a > last_store_ && homes_[a] == open_.back();
  if (wide.op == Op::constant || can_load_again) {
    wide.stride = 0;
    return merged(wide);
  }
  return merged({.op = Op::splat, .type = wide.type, .lanes = lanes, .in = {a, kNone, kNone}});
}

Ref Builder::compare(Op op, Type type, Ref a, Ref b) {
  return emit({.op = op, .type = integer_like(type), .from = type, .in = {a, b, kNone}});
}

Ref Builder::mask_like(Type type, Ref mask) {
  return convert(integer_like(type), integer_like(code_[mask].type), mask);
}

Ref Builder::combine_masks(Op op, Ref a, Ref b) {
  const Type type = integer_like(code_[bits_of(a) ? b : a].type);
  const Ref left = mask_like(type, a);
  return apply(op, type, left, mask_like(type, b));
}

Ref Builder::inverted(Ref mask) {
  return with_constant(Op::bit_xor, integer_like(code_[mask].type), mask, ~std::uint64_t{0});
}

Ref Builder::select(Type type, Ref mask, Ref a, Ref b) {
  return apply(Op::select, type, mask_like(type, mask), a, b);
}

Ref Builder::select_rarely(Ref mask, absl::FunctionRef<Ref()> a, Ref b) {
  if (const auto known = bits_of(mask)) {
    return *known != 0 ? a() : b;
  }
  open({.kind = Region::Kind::branch, .condition = mask, .is_rare = true, .carries = {{b}}});
  return close(std::array{a()})[0];
}

Ref Builder::address_of(const Buffer& buffer) {
  code_.buffers.push_back(buffer);
  return merged(
      {.op = Op::buffer, .type = Type::index, .immediate = std::ssize(code_.buffers) - 1});
}

Ref Builder::advance(Ref a, Ref b, std::int64_t scale) {
  if (const auto known = bits_of(b)) {
    return advance(a, kNone, static_cast<std::int64_t>(*known) * scale);
  }
  if (a == kNone && (b == kNone || scale == 0)) {
    return constant(Type::index, static_cast<std::uint64_t>(scale));
  }
  if (scale == 0 || (a == kNone && scale == 1)) {
    return scale == 0 ? a : b;
  }
  return merged({.op = Op::advance, .type = Type::index, .in = {a, b, kNone}, .immediate = scale});
}

void Builder::check(Ref mask, Ref subject, std::int64_t failure) {
  if (bits_of(mask) != 0U) {
    mask = subject == kNone ? mask : mask_like(Type::i64, mask);
    emit({.op = Op::check,
          .type = integer_like(code_[mask].type),
          .in = {mask, subject, kNone},
          .immediate = failure});
  }
}

Ref Builder::variable_like(Ref ref, std::int32_t region) {
  return append({.op = Op::variable, .type = code_[ref].type, .lanes = code_[ref].lanes}, region);
}

Region& Builder::open(Region region) {
  const auto number = static_cast<std::int32_t>(code_.regions.size());
  depths_.push_back(static_cast<int>(open_.size()));
  open_.push_back(number);
  if (region.kind == Region::Kind::counted) {
    region.counter = append({.op = Op::variable, .type = Type::index}, number);
  }
  for (Carry& carry : region.carries) {
    carry.variable = variable_like(carry.first, number);
  }
  return code_.regions.emplace_back(std::move(region));
}

void Builder::forbid_lanes() {
  for (const std::int32_t number : open_) {
    code_.regions[number].allows_lanes = false;
  }
}

Refs Builder::close(std::span<const Ref> next) {
  const std::int32_t number = open_.back();
  const std::int32_t outer = open_[open_.size() - 2];
  Refs results;
  for (Carry& carry : code_.regions[number].carries) {
    carry.next = splat(next[results.size()], code_[carry.variable].lanes);
    carry.result = variable_like(carry.variable, outer);
    results.push_back(carry.next == carry.variable ? carry.first : carry.result);
  }
  open_.pop_back();
  append({.op = Op::region, .type = Type::index, .immediate = number}, outer);
  return results;
}

Refs variables_of(const Region& region) {
  Refs variables(region.carries.size());
  std::ranges::transform(region.carries, variables.begin(), &Carry::variable);
  return variables;
}

std::vector<Carry> carries_from(std::span<const Ref> firsts) {
  std::vector<Carry> carries;
  carries.reserve(firsts.size());
  for (const Ref first : firsts) {
    carries.push_back({first});
  }
  return carries;
}

}  // namespace tendril::detail::scalar
