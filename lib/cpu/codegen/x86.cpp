// x86-64 with AVX2 and FMA, by the System V calling convention. rbx has the frame and rbp the pool.
// rax, rcx, rdx and the last vector register are scratch.

#include "cpu/codegen/assembler.hpp"

#if defined(__x86_64__)

#include <algorithm>
#include <bit>
#include <deque>
#include <map>
#include <utility>
#include <variant>

#define XBYAK_NO_OP_NAMES
#include <ranges>

#include <xbyak/xbyak.h>

#include "cpu/codegen/machine_text.hpp"

namespace tendril::detail::cpu {
namespace {

using namespace scalar;
using Xbyak::Address;
using Xbyak::Reg64;
using Xbyak::RegExp;
using Xbyak::Xmm;
using Xbyak::Ymm;
using Encoder = Xbyak::CodeGenerator;

constexpr int kScratchVector = 15;
/// rsi, rdi, and r8 to r15.
constexpr int kFirstIndexRegister = 6;
/// rbx, rbp, and r12 to r15.
constexpr std::array kCalleeSaved{3, 5, 12, 13, 14, 15};

// Predicates of vcmpps, and modes of vroundps.
constexpr std::uint8_t kEqual = 0;
constexpr std::uint8_t kLess = 0x11;
constexpr std::uint8_t kLessEqual = 0x12;
constexpr std::uint8_t kNearest = 8;
constexpr std::uint8_t kDown = 9;

/// Code is written to plain memory, and then copied.
struct PlainMemory final : Xbyak::Allocator {
  bool useProtect() const override { return false; }
};

using Binary = void (Encoder::*)(const Xmm&, const Xbyak::Operand&, const Xbyak::Operand&);
using Ternary = void (Encoder::*)(const Xmm&, const Xmm&, const Xbyak::Operand&);

/// One of an instruction's forms: ss, sd, ps and pd.
template <class Form>
Form real_form(const Instruction& it, const std::array<Form, 4>& forms) {
  return forms[(it.lanes > 1 ? 2 : 0) + (it.from == Type::f64 ? 1 : 0)];
}

bool is_done_lane_by_lane(const Instruction& it) {
  return it.op == Op::convert
             ? it.from == Type::f64 && it.type == Type::i64
             : !is_real(it.type) && (it.op == Op::divide || it.op == Op::divide_unsigned ||
                                     (it.op == Op::multiply && it.type == Type::i64));
}

class X86Assembler final : public Assembler {
 public:
  using Assembler::Assembler;

  Registers registers() const override { return {kScratchVector, 16 - kFirstIndexRegister}; }

  bool reads_memory(const Instruction& it, std::size_t operand, int others) const override {
    if (others > 0 || it.op == Op::load || it.op == Op::store || it.op == Op::lanes_from ||
        it.op == Op::convert || is_done_lane_by_lane(it)) {
      return false;
    }
    if (it.op == Op::fma || it.op == Op::advance || commutes(it.op) || it.in[1] == kNone) {
      return true;
    }
    // vpcmpgt has its operands the other way round.
    return operand == (it.op == Op::less && !is_real(it.from) ? 0 : 1);
  }

  void move(Place to, Place from, const Instruction& like) override {
    if (to == from) {
      return;
    }
    if (!to.is_register() && !from.is_register()) {
      if (like.type == Type::index) {
        x_.mov(x_.rax, memory(from));
        x_.mov(memory(to), x_.rax);
      } else {
        x_.vmovups(scratch(like.bytes()), memory(from));
        x_.vmovups(memory(to), scratch(like.bytes()));
      }
    } else if (like.type == Type::index) {
      x_.mov(operand(to), operand(from));
    } else if (to.is_register()) {
      x_.vmovups(vector(to.at, like.bytes()), operand(from, like.bytes()));
    } else {
      x_.vmovups(memory(to), vector(from.at, like.bytes()));
    }
  }

  void compute(const Instruction& it, Place out, const Places& in) override {
    operands_.clear();
    if (it.op == Op::advance) {
      advance(it, index(out), in);
    } else if (it.op == Op::load) {
      load(it, out.at, in);
    } else if (it.op == Op::store) {
      store(it, in);
    } else if (is_done_lane_by_lane(it)) {
      lane_by_lane(it, out, in);
    } else if (it.op == Op::convert) {
      convert(it, out, in[0]);
    } else if (it.op == Op::fma) {
      fma(it, out, in);
    } else if (it.in[1] == kNone) {
      unary(it, vector(out.at, it.bytes()), in[0]);
    } else if (commutes(it.op) && !in[0].is_register()) {
      binary(it, vector(out.at, it.bytes()), {in[1], in[0]});
    } else {
      binary(it, vector(out.at, it.bytes()), in);
    }
  }

  void call(Loop loop, int lanes) override {
    x_.lea(x_.rdi, memory(slot(0)));
    x_.lea(x_.rsi, memory(slot(1)));
    x_.lea(x_.rdx, memory(slot(2)));
    x_.mov(x_.ecx, lanes);
    call_address(std::bit_cast<std::uint64_t>(loop));
  }

  void share(ShareFunction function, std::int64_t loop) override {
    x_.mov(x_.rdi, x_.rbx);
    x_.mov(x_.rsi, loop);
    call_address(std::bit_cast<std::uint64_t>(function));
    x_.test(x_.rax, x_.rax);
    x_.jnz(exit_, Encoder::T_NEAR);
  }

  Label new_label() override {
    labels_.emplace_back();
    offsets_.emplace_back();
    return labels_.size() - 1;
  }

  void bind(Label label) override {
    x_.L(labels_[label]);
    offsets_[label] = x_.getSize();
  }

  void jump(Label label) override { x_.jmp(labels_[label], Encoder::T_NEAR); }

  void jump_unless_any(Place mask, const Instruction& like, Label label) override {
    test(mask, like);
    x_.jz(labels_[label], Encoder::T_NEAR);
  }

  void count(Place counter, Place end, Label label) override {
    x_.inc(index(counter));
    x_.cmp(index(counter), memory(end));
    x_.jl(labels_[label], Encoder::T_NEAR);
  }

  void fail_if_any(Place mask, const Instruction& like, std::int64_t status) override {
    test(mask, like);
    x_.jnz(failures_[status], Encoder::T_NEAR);
  }

  void enter() override {
    for (const int saved : kCalleeSaved) {
      x_.push(Reg64(saved));
    }
    // This aligns the stack for calls.
    x_.push(x_.rax);
    x_.mov(x_.rbx, x_.rdi);
    x_.mov(x_.rbp, x_.ptr[x_.rbx + offsetof(FrameHeader, pool)]);
  }

  void leave(std::int64_t status) override {
    x_.mov(x_.rax, status);
    x_.jmp(exit_, Encoder::T_NEAR);
  }

  std::unique_ptr<Text> finish() override {
    for (auto& [status, label] : failures_) {
      x_.L(label);
      leave(status);
    }
    x_.L(exit_);
    x_.pop(x_.rcx);
    for (const int saved : kCalleeSaved | std::views::reverse) {
      x_.pop(Reg64(saved));
    }
    x_.vzeroupper();
    x_.ret();
    x_.ready();
    return machine_text(std::as_bytes(std::span(x_.getCode(), x_.getSize())), std::move(offsets_));
  }

 private:
  static Xmm vector(int number, int bytes) { return bytes > 16 ? Ymm(number) : Xmm(number); }
  static Xmm scratch(int bytes) { return vector(kScratchVector, bytes); }
  static Reg64 index(Place place) { return Reg64(kFirstIndexRegister + place.at); }

  Address memory(Place place, int offset = 0) const {
    return x_.ptr[(place.kind == Place::Kind::pool ? x_.rbp : x_.rbx) + (place.at + offset)];
  }

  /// It lasts until the next `compute`.
  const Xbyak::Operand& operand(Place place, int bytes = 0) {
    if (!place.is_register()) {
      return std::get<Address>(operands_.emplace_back(memory(place)));
    }
    if (place.kind == Place::Kind::index_register) {
      return std::get<Reg64>(operands_.emplace_back(index(place)));
    }
    return std::get<Xmm>(operands_.emplace_back(vector(place.at, bytes)));
  }

  void call_address(std::uint64_t address) {
    x_.vzeroupper();
    x_.mov(x_.rax, address);
    x_.call(x_.rax);
  }

  /// Sets the zero flag unless a lane is set.
  void test(Place mask, const Instruction& like) {
    const Xmm bits = mask.is_register() ? vector(mask.at, like.bytes()) : scratch(like.bytes());
    if (!mask.is_register()) {
      x_.vmovups(bits, memory(mask));
    }
    if (like.bytes() % 16 == 0) {
      x_.vtestps(bits, bits);
    } else {
      x_.vmovmskps(x_.eax, bits);
      x_.test(x_.eax, (1U << (like.bytes() / 4)) - 1);
    }
  }

  void advance(const Instruction& it, const Reg64& out, const Places& in) {
    const std::int64_t scale = it.immediate;
    if (in[0].is_register() && in[1].is_register() && scale > 0 && scale <= 8 &&
        std::has_single_bit(static_cast<unsigned>(scale))) {
      x_.lea(out, x_.ptr[index(in[0]) + index(in[1]) * static_cast<int>(scale)]);
      return;
    }
    if (in[1].exists() && std::in_range<std::int32_t>(scale)) {
      x_.imul(x_.rax, operand(in[1]), static_cast<int>(scale));
    } else {
      x_.mov(x_.rax, scale);
      if (in[1].exists()) {
        x_.imul(x_.rax, operand(in[1]));
      }
    }
    if (in[0].is_register()) {
      x_.lea(out, x_.ptr[index(in[0]) + x_.rax]);
      return;
    }
    if (in[0].exists()) {
      x_.add(x_.rax, memory(in[0]));
    }
    x_.mov(out, x_.rax);
  }

  /// The offsets of the lanes, if there are any, are in the second scratch slot.
  RegExp address_of(const Instruction& it, const Places& in, int lane) {
    const std::int64_t offset = it.immediate + lane * it.stride;
    const bool is_near = std::in_range<std::int32_t>(offset);
    if (!is_near) {
      x_.mov(x_.rax, offset);
    }
    if (in[1].exists()) {
      is_near ? x_.mov(x_.rax, memory(slot(1), 8 * lane))
              : x_.add(x_.rax, memory(slot(1), 8 * lane));
    }
    const RegExp start = in[1].exists() || !is_near ? index(in[0]) + x_.rax : RegExp(index(in[0]));
    return start + static_cast<std::size_t>(is_near ? offset : 0);
  }

  /// Whether one move takes all lanes.
  bool prepare_access(const Instruction& it, const Places& in) {
    if (in[1].exists()) {
      x_.vmovups(memory(slot(1)), vector(in[1].at, 8 * it.lanes));
      return false;
    }
    return it.from == it.type && std::has_single_bit(static_cast<unsigned>(it.lanes)) &&
           (it.lanes == 1 || it.stride == width_of(it.type));
  }

  void load_bools(const Instruction& it, const Xmm& out, const Places& in) {
    for (int lane = 0; lane < it.lanes; ++lane) {
      x_.vpinsrb(scratch(16), scratch(16), x_.ptr[address_of(it, in, lane)],
                 static_cast<std::uint8_t>(lane));
    }
    x_.vpxor(out, out, out);
    x_.vpsubb(scratch(16), Xmm(out.getIdx()), scratch(16));
    it.type == Type::i32 ? x_.vpmovsxbd(out, scratch(16)) : x_.vpmovsxbq(out, scratch(16));
  }

  void load(const Instruction& it, int number, const Places& in) {
    const Xmm out = vector(number, it.bytes());
    const int width = width_of(it.type);
    const auto broadcast = [&](const Xmm& to, int lane) {
      const Address from = x_.ptr[address_of(it, in, lane)];
      width == 4   ? x_.vbroadcastss(to, from)
      : to.isYMM() ? x_.vbroadcastsd(Ymm(to.getIdx()), from)
                   : x_.vmovddup(to, from);
    };
    if (prepare_access(it, in)) {
      const Address from = x_.ptr[address_of(it, in, 0)];
      it.bytes() == 4   ? x_.vmovss(out, from)
      : it.bytes() == 8 ? x_.vmovsd(out, from)
                        : x_.vmovups(out, from);
    } else if (it.from == Type::byte) {
      load_bools(it, out, in);
    } else {
      broadcast(out, 0);
      for (int lane = 1; lane < it.lanes && (it.stride != 0 || in[1].exists()); ++lane) {
        broadcast(scratch(it.bytes()), lane);
        x_.vblendps(out, out, scratch(it.bytes()),
                    static_cast<std::uint8_t>((width == 4 ? 1 : 3) << (lane * width / 4)));
      }
    }
  }

  void store(const Instruction& it, const Places& in) {
    const Xmm value = vector(in[2].at, it.bytes());
    if (prepare_access(it, in) && it.lanes > 1) {
      const Address to = x_.ptr[address_of(it, in, 0)];
      it.bytes() == 8 ? x_.vmovsd(to, value) : x_.vmovups(to, value);
      return;
    }
    const int width = width_of(it.type);
    for (int lane = 0; lane < it.lanes; ++lane) {
      if (lane * width == 16) {
        x_.vextractf128(scratch(16), Ymm(value.getIdx()), 1);
      }
      const Xmm half = lane * width < 16 ? Xmm(value.getIdx()) : scratch(16);
      const auto byte = static_cast<std::uint8_t>(lane * width % 16);
      const Address to = x_.ptr[address_of(it, in, lane)];
      if (it.from == Type::byte) {
        x_.vpextrb(x_.ecx, half, byte);
        x_.and_(x_.ecx, 1);
        x_.mov(to, x_.cl);
      } else if (width == 8) {
        byte == 0 ? x_.vmovsd(to, half) : x_.vmovhps(to, half);
      } else {
        byte == 0 ? x_.vmovss(to, half) : x_.vextractps(to, half, byte / 4);
      }
    }
  }

  /// For what AVX2 lacks.
  void lane_by_lane(const Instruction& it, Place out, const Places& in) {
    for (int i = 0; i < 2 && in[i].exists(); ++i) {
      move(slot(1 + i), in[i], it);
    }
    const int width = width_of(it.type);
    const Xbyak::Reg result = x_.rax.changeBit(8 * width);
    const Xbyak::Reg divisor = x_.rcx.changeBit(8 * width);
    for (int lane = 0; lane < it.lanes; ++lane) {
      if (it.op == Op::convert) {
        x_.vcvttsd2si(x_.rax, memory(slot(1), lane * width));
      } else {
        x_.mov(result, memory(slot(1), lane * width));
        x_.mov(divisor, memory(slot(2), lane * width));
      }
      if (it.op == Op::multiply) {
        x_.imul(result, divisor);
      } else if (it.op == Op::divide) {
        width == 4 ? x_.cdq() : x_.cqo();
        x_.idiv(divisor);
      } else if (it.op == Op::divide_unsigned) {
        x_.xor_(x_.edx, x_.edx);
        x_.div(divisor);
      }
      // The upper half is put together in the scratch register.
      const Xmm half = lane * width < 16 ? Xmm(out.at) : scratch(16);
      const auto position = static_cast<std::uint8_t>(lane % (16 / width));
      width == 4 ? x_.vpinsrd(half, half, x_.eax, position)
                 : x_.vpinsrq(half, half, x_.rax, position);
    }
    if (it.bytes() > 16) {
      x_.vinsertf128(Ymm(out.at), Ymm(out.at), scratch(16), 1);
    }
  }

  void convert(const Instruction& it, Place to, Place from) {
    const Xmm out = vector(to.at, it.bytes());
    const Xmm in = vector(from.at, it.lanes * width_of(it.from));
    if (it.type == Type::index) {
      x_.vmovq(index(to), in);
    } else if (it.from == Type::index) {
      x_.vmovq(out, index(from));
    } else if (it.from == Type::i32) {
      it.type == Type::f32 ? x_.vcvtdq2ps(out, in) : x_.vpmovsxdq(out, in);
    } else if (it.from == Type::f32) {
      it.type == Type::f64 ? x_.vcvtps2pd(out, in) : x_.vcvttps2dq(out, in);
    } else if (it.from == Type::f64) {
      x_.vcvtpd2ps(out, in);
    } else {
      if (in.isYMM()) {
        x_.vextractf128(scratch(16), Ymm(from.at), 1);
      }
      x_.vshufps(out, Xmm(from.at), in.isYMM() ? scratch(16) : in, 0b10'00'10'00);
    }
  }

  void fma(const Instruction& it, Place out, Places in) {
    auto& [a, b, c] = in;
    if (b == out || !a.is_register()) {
      std::swap(a, b);
    }
    const auto write = [&](const std::array<Ternary, 4>& forms, Place second, Place third) {
      (x_.*real_form(it, forms))(vector(out.at, it.bytes()), vector(second.at, it.bytes()),
                                 operand(third, it.bytes()));
    };
    if (a != out || c == out) {
      move(out, c, it);
      write({&Encoder::vfmadd231ss, &Encoder::vfmadd231sd, &Encoder::vfmadd231ps,
             &Encoder::vfmadd231pd},
            a, b);
    } else if (b.is_register()) {
      write({&Encoder::vfmadd213ss, &Encoder::vfmadd213sd, &Encoder::vfmadd213ps,
             &Encoder::vfmadd213pd},
            b, c);
    } else {
      write({&Encoder::vfmadd132ss, &Encoder::vfmadd132sd, &Encoder::vfmadd132ps,
             &Encoder::vfmadd132pd},
            c, b);
    }
  }

  void lanes_from(const Instruction& it, const Xmm& out, int from) {
    const auto byte = static_cast<int>(it.immediate) * width_of(it.type);
    if (byte >= 16) {
      x_.vextractf128(out, Ymm(from), 1);
    }
    const Xmm half = byte >= 16 ? out : Xmm(from);
    if (byte % 16 != 0) {
      x_.vpsrldq(out, half, static_cast<std::uint8_t>(byte % 16));
    } else if (half.getIdx() != out.getIdx()) {
      x_.vmovups(out, half);
    }
  }

  void unary(const Instruction& it, const Xmm& out, Place from) {
    const bool is_narrow = width_of(it.type) == 4;
    const Xbyak::Operand& in = operand(from, it.op == Op::splat ? 16 : it.bytes());
    if (it.op == Op::lanes_from) {
      lanes_from(it, out, from.at);
    } else if (it.op == Op::splat) {
      is_narrow ? x_.vpbroadcastd(out, in) : x_.vpbroadcastq(out, in);
    } else if (it.op != Op::sqrt) {
      const std::uint8_t mode = it.op == Op::floor ? kDown : kNearest;
      is_narrow ? x_.vroundps(out, in, mode) : x_.vroundpd(out, in, mode);
    } else if (it.lanes > 1) {
      is_narrow ? x_.vsqrtps(out, in) : x_.vsqrtpd(out, in);
    } else {
      // The upper lanes come from the operand, so that it waits for nothing else.
      move({Place::Kind::data_register, out.getIdx()}, from, it);
      is_narrow ? x_.vsqrtss(out, out, out) : x_.vsqrtsd(out, out, out);
    }
  }

  static Binary real_operation(const Instruction& it) {
    using E = Encoder;
    switch (it.op) {
      case Op::add:
        return real_form<Binary>(it, {&E::vaddss, &E::vaddsd, &E::vaddps, &E::vaddpd});
      case Op::subtract:
        return real_form<Binary>(it, {&E::vsubss, &E::vsubsd, &E::vsubps, &E::vsubpd});
      case Op::multiply:
        return real_form<Binary>(it, {&E::vmulss, &E::vmulsd, &E::vmulps, &E::vmulpd});
      case Op::divide:
        return real_form<Binary>(it, {&E::vdivss, &E::vdivsd, &E::vdivps, &E::vdivpd});
      case Op::larger:
        return real_form<Binary>(it, {&E::vmaxss, &E::vmaxsd, &E::vmaxps, &E::vmaxpd});
      case Op::smaller:
        return real_form<Binary>(it, {&E::vminss, &E::vminsd, &E::vminps, &E::vminpd});
      case Op::bit_and:
        return &E::vandps;
      case Op::bit_or:
        return &E::vorps;
      default:
        return &E::vxorps;
    }
  }

  static Ternary integer_operation(const Instruction& it) {
    using E = Encoder;
    const auto form = [&](Ternary narrow, Ternary wide) {
      return it.from == Type::i32 ? narrow : wide;
    };
    switch (it.op) {
      case Op::add:
        return form(&E::vpaddd, &E::vpaddq);
      case Op::subtract:
        return form(&E::vpsubd, &E::vpsubq);
      case Op::multiply:
        return &E::vpmulld;
      case Op::shift_left:
        return form(&E::vpsllvd, &E::vpsllvq);
      case Op::shift_right:
        return form(&E::vpsrlvd, &E::vpsrlvq);
      case Op::equal:
        return form(&E::vpcmpeqd, &E::vpcmpeqq);
      case Op::less:
        return form(&E::vpcmpgtd, &E::vpcmpgtq);
      case Op::bit_and:
        return &E::vpand;
      case Op::bit_or:
        return &E::vpor;
      default:
        return &E::vpxor;
    }
  }

  void binary(const Instruction& it, const Xmm& out, Places in) {
    if (it.op == Op::less && !is_real(it.from)) {
      std::swap(in[0], in[1]);
    }
    const Xmm a = vector(in[0].at, it.bytes());
    const Xbyak::Operand& b = operand(in[1], it.bytes());
    if (it.op == Op::select) {
      x_.vblendvps(out, vector(in[2].at, it.bytes()), b, a);
    } else if (!is_real(it.from)) {
      (x_.*integer_operation(it))(out, a, b);
    } else if (it.op >= Op::equal) {
      const std::uint8_t test = it.op == Op::equal  ? kEqual
                                : it.op == Op::less ? kLess
                                                    : kLessEqual;
      it.from == Type::f32 ? x_.vcmpps(out, a, b, test) : x_.vcmppd(out, a, b, test);
    } else {
      (x_.*real_operation(it))(out, a, b);
    }
  }

  PlainMemory allocator_;
  Encoder x_{4096, Xbyak::AutoGrow, &allocator_};
  std::deque<Xbyak::Label> labels_;
  std::vector<std::size_t> offsets_;
  Xbyak::Label exit_;
  /// By status.
  std::map<std::int64_t, Xbyak::Label> failures_;
  std::deque<std::variant<Xmm, Reg64, Address>> operands_;
};

}  // namespace

std::unique_ptr<Assembler> x86_assembler(int slot_bytes) {
  return std::make_unique<X86Assembler>(slot_bytes);
}

}  // namespace tendril::detail::cpu

#else

std::unique_ptr<tendril::detail::cpu::Assembler> tendril::detail::cpu::x86_assembler(
    int /*slot_bytes*/) {
  return nullptr;
}

#endif
