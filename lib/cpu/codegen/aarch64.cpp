// AArch64 with NEON. x19 has the frame and x20 the pool. x15 to x17 and v31 are scratch, and v8 to
// v15, which a function must keep, are not used. The encodings are those of Arm's reference manual.

#include <bit>
#include <utility>
#include <vector>

#include "cpu/codegen/assembler.hpp"
#include "cpu/codegen/machine_text.hpp"

namespace tendril::detail::cpu {
namespace {

using namespace scalar;
using Word = std::uint32_t;

constexpr int kFrame = 19;
constexpr int kPool = 20;
/// For addresses, and for two values.
constexpr int kAddress = 17;
constexpr int kFirst = 16;
constexpr int kSecond = 15;
constexpr int kZero = 31;
constexpr int kScratchVector = 31;

// On whole vectors of 32-bit lanes. kWide makes the lanes of most 64-bit.
constexpr Word kWide = 1 << 22;
constexpr Word kFadd = 0x4E20D400, kFsub = 0x4EA0D400, kFmul = 0x6E20DC00, kFdiv = 0x6E20FC00;
constexpr Word kFmla = 0x4E20CC00, kFsqrt = 0x6EA1F800, kFrintm = 0x4E219800, kFrintn = 0x4E218800;
constexpr Word kFcmeq = 0x4E20E400, kFcmge = 0x6E20E400, kFcmgt = 0x6EA0E400;
constexpr Word kAdd = 0x4EA08400, kSub = 0x6EA08400, kMul = 0x4EA09C00, kNeg = 0x6EA0B800;
constexpr Word kCmeq = 0x6EA08C00, kCmgt = 0x4EA03400, kUshl = 0x6EA04400;
constexpr Word kAnd = 0x4E201C00, kOrr = 0x4EA01C00, kEor = 0x6E201C00;
constexpr Word kBsl = 0x6E601C00, kBit = 0x6EA01C00, kBif = 0x6EE01C00;
constexpr Word kFcvtzs = 0x4EA1B800, kScvtf = 0x4E21D800, kFcvtl = 0x0E617800, kFcvtn = 0x0E616800;
constexpr Word kSxtl = 0x0F20A400, kXtn = 0x0EA12800, kExt = 0x6E000000;
// On one lane.
constexpr Word kDup = 0x4E000400, kUmov = 0x0E003C00, kIns = 0x4E001C00;
constexpr Word kScalarFdiv = 0x1E201800, kScalarFsqrt = 0x1E21C000, kFmadd = 0x1F000000;
// On general registers of 64 bits.
constexpr Word kMovz = 0xD2800000, kMovk = 0xF2800000, kAddX = 0x8B000000, kSubX = 0xCB000000;
constexpr Word kAddImmediate = 0x91000000, kOrrX = 0xAA000000, kCmp = 0xEB00001F;
constexpr Word kMadd = 0x9B000000, kSdiv = 0x9AC00C00, kUdiv = 0x9AC00800, kAndOne = 0x92400000;
constexpr Word kBranch = 0x14000000, kCall = 0xD63F0000, kReturn = 0xD65F03C0;
// These skip the next instruction.
constexpr Word kSkipIfZero = 0xB4000040, kSkipUnlessZero = 0xB5000040, kSkipUnlessLess = 0x5400004A;
// Stores with an offset that counts their own size. kLoads makes each a load.
constexpr Word kLoads = 1 << 22;
constexpr Word kStoreByte = 0x39000000, kStoreW = 0xB9000000, kStoreX = 0xF9000000;
constexpr Word kStoreS = 0xBD000000, kStoreD = 0xFD000000, kStoreQ = 0x3D800000;

class Aarch64Assembler final : public Assembler {
 public:
  using Assembler::Assembler;

  Registers registers() const override { return {23, 15}; }

  bool reads_memory(const Instruction& /*it*/, std::size_t /*operand*/,
                    int /*others*/) const override {
    return false;
  }

  void move(Place to, Place from, const Instruction& like) override {
    const bool is_index = like.type == Type::index;
    if (to == from) {
      return;
    }
    if (to.is_register() && from.is_register()) {
      put(is_index ? kOrrX : kOrr, number(to), number(from), number(from));
      return;
    }
    const int through = to.is_register()     ? number(to)
                        : from.is_register() ? number(from)
                        : is_index           ? kFirst
                                             : kScratchVector;
    const Word store = is_index ? kStoreX : kStoreQ;
    if (!from.is_register()) {
      access(store | kLoads, is_index ? 8 : 16, through, base_of(from), from.at);
    }
    if (!to.is_register()) {
      access(store, is_index ? 8 : 16, through, kFrame, to.at);
    }
  }

  void compute(const Instruction& it, Place to, const Places& in) override {
    const int out = number(to);
    const int a = number(in[0]);
    const int b = number(in[1]);
    if (it.op == Op::advance) {
      set(kFirst, it.immediate);
      in[1].exists() ? put(kMadd | Word(in[0].exists() ? a : kZero) << 10, out, b, kFirst)
                     : put(kAddX, out, a, kFirst);
    } else if (it.op == Op::load || it.op == Op::store) {
      load_or_store(it, it.op == Op::load ? out : number(in[2]), a, in[1]);
    } else if (it.op == Op::convert) {
      convert(it, out, a);
    } else if (it.op == Op::splat) {
      put(kDup | lane_bits(it.type, 0), out, a);
    } else if (it.op == Op::lanes_from) {
      put(kExt | Word(it.immediate * width_of(it.type)) << 11, out, a, a);
    } else if (it.op == Op::select) {
      select(out, a, b, number(in[2]));
    } else if (it.op >= Op::bit_and && it.op <= Op::bit_xor) {
      put(it.op == Op::bit_and ? kAnd : it.op == Op::bit_or ? kOrr : kEor, out, a, b);
    } else if (is_real(it.from)) {
      on_reals(it, out, a, b, number(in[2]));
    } else {
      on_integers(it, out, a, b);
    }
  }

  void call(Loop loop, int lanes) override {
    for (int i = 0; i < kScratchSlots; ++i) {
      put(kAddImmediate | Word(slot(i).at) << 10, i, kFrame);
    }
    set(kScratchSlots, lanes);
    set(kFirst, std::bit_cast<std::int64_t>(loop));
    put(kCall, 0, kFirst);
  }

  void share(ShareFunction function, std::int64_t loop) override {
    put(kOrrX, 0, kFrame, kFrame);
    set(1, loop);
    set(kFirst, std::bit_cast<std::int64_t>(function));
    put(kCall, 0, kFirst);
    put(kSkipIfZero, 0);
    jump(kExit);
  }

  Label new_label() override {
    labels_.emplace_back();
    return labels_.size() - 1;
  }

  void bind(Label label) override { labels_[label] = words_.size() * sizeof(Word); }

  // Only a branch without a condition reaches far enough.
  void jump(Label label) override {
    jumps_.emplace_back(words_.size(), label);
    put(kBranch, 0);
  }

  void jump_unless_any(Place mask, const Instruction& like, Label label) override {
    int bits = number(mask);
    if (!mask.is_register()) {
      access(kStoreQ | kLoads, 16, bits = kScratchVector, base_of(mask), mask.at);
    }
    extract(kFirst, bits, like.bytes() == 4 ? Type::i32 : Type::i64, 0);
    if (like.bytes() > 8) {
      like.bytes() == 12 ? extract(kSecond, bits, Type::i32, 2)
                         : extract(kSecond, bits, Type::i64, 1);
      put(kOrrX, kFirst, kFirst, kSecond);
    }
    put(kSkipUnlessZero, kFirst);
    jump(label);
  }

  void count(Place counter, Place end, Label label) override {
    put(kAddImmediate | 1 << 10, counter.at, counter.at);
    access(kStoreX | kLoads, 8, kFirst, base_of(end), end.at);
    put(kCmp, 0, counter.at, kFirst);
    put(kSkipUnlessLess, 0);
    jump(label);
  }

  void fail_if_any(Place mask, const Instruction& like, std::int64_t status) override {
    const Label passed = new_label();
    jump_unless_any(mask, like, passed);
    leave(status);
    bind(passed);
  }

  void enter() override {
    words_.push_back(0xA9BE7BFD);  // stp x29, x30, [sp, -32]!
    words_.push_back(0xA90153F3);  // stp x19, x20, [sp, 16]
    put(kOrrX, kFrame, 0, 0);
    access(kStoreX | kLoads, 8, kPool, kFrame, offsetof(FrameHeader, pool));
  }

  void leave(std::int64_t status) override {
    set(0, status);
    jump(kExit);
  }

  std::unique_ptr<Text> finish() override {
    const std::size_t exit = words_.size();
    words_.push_back(0xA94153F3);  // ldp x19, x20, [sp, 16]
    words_.push_back(0xA8C27BFD);  // ldp x29, x30, [sp], 32
    words_.push_back(kReturn);
    for (const auto& [from, label] : jumps_) {
      const std::size_t to = label == kExit ? exit : labels_[label] / sizeof(Word);
      words_[from] |= static_cast<Word>(to - from) & 0x03FF'FFFF;
    }
    return machine_text(std::as_bytes(std::span(words_)), std::move(labels_));
  }

 private:
  static constexpr Label kExit = ~Label{0};

  static int number(Place place) {
    return place.kind == Place::Kind::data_register && place.at >= 8 ? place.at + 8 : place.at;
  }

  static int base_of(Place place) { return place.kind == Place::Kind::pool ? kPool : kFrame; }
  static Word wide(Type type) { return width_of(type) == 8 ? kWide : 0; }

  static Word lane_bits(Type type, int lane) { return Word((2 * lane + 1) * width_of(type)) << 16; }

  void put(Word bits, int d, int n = 0, int m = 0) {
    words_.push_back(bits | Word(d) | Word(n) << 5 | Word(m) << 16);
  }

  void set(int to, std::int64_t value) {
    for (int part = 0; part < 4; ++part) {
      const auto bits = static_cast<Word>(value >> 16 * part) & 0xFFFF;
      if (part == 0 || bits != 0) {
        put((part == 0 ? kMovz : kMovk) | Word(part) << 21 | bits << 5, to);
      }
    }
  }

  void access(Word instruction, int size, int value, int base, std::int64_t offset) {
    if (offset < 0 || offset % size != 0 || offset / size >= 4096) {
      set(kAddress, offset);
      put(kAddX, kAddress, kAddress, base);
      base = kAddress;
      offset = 0;
    }
    put(instruction | Word(offset / size) << 10, value, base);
  }

  void extract(int to, int vector, Type type, int lane) {
    put(kUmov | (width_of(type) == 8 ? 1U << 30 : 0) | lane_bits(type, lane), to, vector);
  }

  void insert(int vector, int from, Type type, int lane) {
    put(kIns | lane_bits(type, lane), vector, from);
  }

  void load_or_store(const Instruction& it, int value, int address, Place offsets) {
    const Word loads = it.op == Op::load ? kLoads : 0;
    const int size = width_of(it.from);
    if (it.from == it.type && !offsets.exists()) {
      if (it.lanes == 1 || it.stride == 0) {
        access((size == 4 ? kStoreS : kStoreD) | loads, size, value, address, it.immediate);
        if (it.lanes > 1) {
          put(kDup | lane_bits(it.type, 0), value, value);
        }
        return;
      }
      if (it.stride == size && it.bytes() != 12) {
        access((it.bytes() == 8 ? kStoreD : kStoreQ) | loads, it.bytes(), value, address,
               it.immediate);
        return;
      }
    }
    // A lane of the result is no wider than one of the offsets, so it may lie over those before.
    for (int lane = 0; lane < it.lanes; ++lane) {
      if (offsets.exists()) {
        extract(kSecond, number(offsets), Type::i64, lane);
        put(kAddX, kSecond, kSecond, address);
      }
      if (loads == 0) {
        extract(kFirst, value, it.type, lane);
        if (it.from == Type::byte) {
          put(kAndOne, kFirst, kFirst);
        }
      }
      access((size == 1   ? kStoreByte
              : size == 4 ? kStoreW
                          : kStoreX) |
                 loads,
             size, kFirst, offsets.exists() ? kSecond : address, it.immediate + lane * it.stride);
      if (loads != 0) {
        if (it.from == Type::byte) {
          put(kSubX, kFirst, kZero, kFirst);
        }
        insert(value, kFirst, it.type, lane);
      }
    }
  }

  void convert(const Instruction& it, int out, int in) {
    if (it.type == Type::index) {
      extract(out, in, Type::i64, 0);
    } else if (it.from == Type::index) {
      insert(out, in, Type::i64, 0);
    } else if (is_real(it.type) != is_real(it.from)) {
      put((is_real(it.type) ? kScvtf : kFcvtzs) | wide(it.type), out, in);
    } else if (is_real(it.type)) {
      put(it.type == Type::f64 ? kFcvtl : kFcvtn, out, in);
    } else {
      put(it.type == Type::i64 ? kSxtl : kXtn, out, in);
    }
  }

  void select(int out, int mask, int a, int b) {
    if (out == a) {
      put(kBif, out, b, mask);
    } else if (out == b) {
      put(kBit, out, a, mask);
    } else {
      put(kOrr, out, mask, mask);
      put(kBsl, out, a, b);
    }
  }

  void fma(const Instruction& it, int out, int a, int b, int c) {
    if (it.lanes == 1) {
      put(kFmadd | wide(it.type) | Word(c) << 10, out, a, b);
      return;
    }
    const int sum = out != c && (out == a || out == b) ? kScratchVector : out;
    if (sum != c) {
      put(kOrr, sum, c, c);
    }
    put(kFmla | wide(it.type), sum, a, b);
    if (sum != out) {
      put(kOrr, out, sum, sum);
    }
  }

  void on_reals(const Instruction& it, int out, int a, int b, int c) {
    const auto write = [&](Word bits, int n, int m = 0) { put(bits | wide(it.from), out, n, m); };
    switch (it.op) {
      case Op::add:
        return write(kFadd, a, b);
      case Op::subtract:
        return write(kFsub, a, b);
      case Op::multiply:
        return write(kFmul, a, b);
      case Op::divide:
        return write(it.lanes == 1 ? kScalarFdiv : kFdiv, a, b);
      case Op::fma:
        return fma(it, out, a, b, c);
      case Op::sqrt:
        return write(it.lanes == 1 ? kScalarFsqrt : kFsqrt, a);
      case Op::floor:
        return write(kFrintm, a);
      case Op::round:
        return write(kFrintn, a);
      case Op::equal:
        return write(kFcmeq, a, b);
      case Op::less:
        return write(kFcmgt, b, a);
      case Op::less_equal:
        return write(kFcmge, b, a);
      default:
        // fmax and fmin treat NaN and zeros in another way.
        it.op == Op::larger ? put(kFcmgt | wide(it.from), kScratchVector, a, b)
                            : put(kFcmgt | wide(it.from), kScratchVector, b, a);
        select(out, kScratchVector, a, b);
    }
  }

  void on_integers(const Instruction& it, int out, int a, int b) {
    const auto write = [&](Word bits, int n, int m) { put(bits | wide(it.from), out, n, m); };
    switch (it.op) {
      case Op::add:
        return write(kAdd, a, b);
      case Op::subtract:
        return write(kSub, a, b);
      case Op::equal:
        return write(kCmeq, a, b);
      case Op::less:
        return write(kCmgt, b, a);
      case Op::shift_left:
        return write(kUshl, a, b);
      case Op::shift_right:
        put(kNeg | wide(it.from), kScratchVector, b);
        return write(kUshl, a, kScratchVector);
      default:
        break;
    }
    if (it.op == Op::multiply && it.type == Type::i32) {
      return write(kMul, a, b);
    }
    const Word bits = it.op == Op::multiply ? kMadd | kZero << 10
                      : it.op == Op::divide ? kSdiv
                                            : kUdiv;
    for (int lane = 0; lane < it.lanes; ++lane) {
      extract(kFirst, a, it.type, lane);
      extract(kSecond, b, it.type, lane);
      put(it.type == Type::i32 ? bits & ~(1U << 31) : bits, kFirst, kFirst, kSecond);
      insert(out, kFirst, it.type, lane);
    }
  }

  std::vector<Word> words_;
  /// In bytes.
  std::vector<std::size_t> labels_;
  std::vector<std::pair<std::size_t, Label>> jumps_;
};

}  // namespace

std::unique_ptr<Assembler> aarch64_assembler(int slot_bytes) {
  return std::make_unique<Aarch64Assembler>(slot_bytes);
}

}  // namespace tendril::detail::cpu
