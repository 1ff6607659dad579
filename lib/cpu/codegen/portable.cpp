// The backend that needs no executable memory. Its registers are slots of the frame, and its
// instructions are calls of small functions.

#include <algorithm>
#include <cstring>
#include <vector>

#include "cpu/codegen/assembler.hpp"
#include "scalar/evaluation.hpp"

namespace tendril::detail::cpu {
namespace {

using namespace scalar;

constexpr int kDataRegisters = 40;
constexpr int kIndexRegisters = 16;

struct Step;

/// One run of a function.
struct Machine {
  /// An offset in the pool is stored as its complement.
  std::byte* at(std::int32_t place) const {
    return place >= 0 ? frame + place : const_cast<std::byte*>(pool) + ~place;
  }

  template <class T>
  T read(std::int32_t place, int lane = 0) const {
    T value;
    std::memcpy(static_cast<void*>(&value), at(place) + lane * sizeof(T), sizeof(T));
    return value;
  }

  template <class T>
  void write(std::int32_t place, T value, int lane = 0) const {
    std::memcpy(frame + place + lane * sizeof(T), &value, sizeof(T));
  }

  std::byte* frame;
  const std::byte* pool;
  std::int64_t status = 0;
};

/// Does a step, and gives the next one, or null to return.
using Action = const Step* (*)(const Step& step, Machine& machine);

struct Step {
  Action action;
  std::int32_t out = 0;
  std::array<std::int32_t, 3> in{};
  std::int32_t lanes = 1;
  std::int32_t width = 0;
  /// For a jump, the distance in steps.
  std::int64_t immediate = 0;
  std::int64_t stride = 0;
  union {
    Evaluation evaluation = nullptr;
    Loop loop;
    ShareFunction share;
  };
};

const Step* evaluate(const Step& step, Machine& m) {
  step.evaluation(m.frame + step.out, m.at(step.in[0]), m.at(step.in[1]), m.at(step.in[2]),
                  step.lanes);
  return &step + 1;
}

/// Most steps are of this kind, and a call for each would take longer than they do.
template <class T>
const Step* run_arithmetic(const Step& first, Machine& m) {
  const Step* step = &first;
  for (; step->action == run_arithmetic<T>; ++step) {
    const T a = m.read<T>(step->in[0]);
    const T b = m.read<T>(step->in[1]);
    const std::array results{a + b, a - b, a * b};
    m.write(step->out, results[step->immediate]);
  }
  return step;
}

const Step* call_loop(const Step& step, Machine& m) {
  step.loop(m.frame + step.out, m.at(step.in[0]), m.at(step.in[1]), step.lanes);
  return &step + 1;
}

template <class T>
const Step* copy_one(const Step& step, Machine& m) {
  m.write(step.out, m.read<T>(step.in[0], static_cast<int>(step.immediate)));
  return &step + 1;
}

const Step* copy_lanes(const Step& step, Machine& m) {
  std::memmove(m.frame + step.out, m.at(step.in[0]) + step.immediate * step.width,
               static_cast<std::size_t>(step.lanes) * step.width);
  return &step + 1;
}

template <class T>
const Step* splat(const Step& step, Machine& m) {
  std::fill_n(reinterpret_cast<T*>(m.frame + step.out), step.lanes, m.read<T>(step.in[0]));
  return &step + 1;
}

template <bool HasA, bool HasB>
const Step* advance(const Step& step, Machine& m) {
  const std::uint64_t a = HasA ? m.read<std::uint64_t>(step.in[0]) : 0;
  const std::uint64_t b = HasB ? m.read<std::uint64_t>(step.in[1]) : 1;
  m.write(step.out, a + b * static_cast<std::uint64_t>(step.immediate));
  return &step + 1;
}

/// `T` is the value, and `Stored` what it is in memory.
template <class T, class Stored, bool Stores, bool HasOffsets>
const Step* access(const Step& step, Machine& m) {
  std::byte* const first = m.read<std::byte*>(step.in[0]) + step.immediate;
  constexpr bool kIsBool = sizeof(Stored) == 1;
  if (!kIsBool && !HasOffsets && step.stride == sizeof(T)) {
    std::memcpy(Stores ? first : m.frame + step.out, Stores ? m.at(step.in[2]) : first,
                step.lanes * sizeof(T));
    return &step + 1;
  }
  for (int lane = 0; lane < step.lanes; ++lane) {
    auto* const address = reinterpret_cast<Stored*>(
        first + lane * step.stride + (HasOffsets ? m.read<std::int64_t>(step.in[1], lane) : 0));
    if constexpr (Stores) {
      // Threads may each store a value that is the same for all examples.
      const T value = m.read<T>(step.in[2], lane);
      __atomic_store_n(address, static_cast<Stored>(kIsBool ? value & 1 : value), __ATOMIC_RELAXED);
    } else {
      Stored value;
      std::memcpy(&value, address, sizeof(value));
      m.write(step.out, kIsBool ? -T{value} : T{value}, lane);
    }
  }
  return &step + 1;
}

template <class T, class Stored>
Action access_for(const Instruction& it) {
  if (it.in[1] != kNone) {
    return it.op == Op::store ? access<T, Stored, true, true> : access<T, Stored, false, true>;
  }
  return it.op == Op::store ? access<T, Stored, true, false> : access<T, Stored, false, false>;
}

template <class T>
Action access_for(const Instruction& it) {
  return it.from == Type::byte ? access_for<T, std::uint8_t>(it) : access_for<T, T>(it);
}

bool is_any_set(const Step& step, const Machine& m) {
  for (int lane = 0; lane < step.lanes; ++lane) {
    if (m.read<std::uint8_t>(step.in[0], lane * step.width) != 0) {
      return true;
    }
  }
  return false;
}

const Step* finish_with(const Step& step, Machine& m) {
  m.status = step.immediate;
  return nullptr;
}

class PortableText final : public Text {
 public:
  std::int64_t run(Label entry, std::byte* frame) const override {
    Machine machine{frame, reinterpret_cast<const FrameHeader*>(frame)->pool};
    for (const Step* step = &steps[labels[entry]]; step != nullptr;) {
      step = step->action(*step, machine);
    }
    return machine.status;
  }

  std::vector<Step> steps;
  std::vector<std::size_t> labels;
};

class PortableAssembler final : public Assembler {
 public:
  using Assembler::Assembler;

  Registers registers() const override {
    return {kDataRegisters, kIndexRegisters, kDataRegisters + kIndexRegisters};
  }

  bool reads_memory(const Instruction& /*it*/, std::size_t /*operand*/,
                    int /*others*/) const override {
    return true;
  }

  void move(Place to, Place from, const Instruction& like) override {
    if (to != from) {
      add(copy_action(like), like, to, {from});
    }
  }

  void compute(const Instruction& it, Place out, const Places& in) override {
    Step& step = add(action_for(it), it, out, in);
    step.immediate = it.immediate;
    step.stride = it.stride;
    if (it.lanes == 1 && is_real(it.type) && it.op >= Op::add && it.op <= Op::multiply) {
      step.action = it.type == Type::f32 ? run_arithmetic<float> : run_arithmetic<double>;
      step.immediate = static_cast<int>(it.op) - static_cast<int>(Op::add);
    } else if (const Loop fast = loop_for(it)) {
      step.action = call_loop;
      step.loop = fast;
    } else {
      step.evaluation = evaluation_of(it);
    }
  }

  void call(Loop loop, int lanes) override {
    add(call_loop, {.op = Op::call, .type = Type::f64, .lanes = lanes}, slot(0), {slot(1), slot(2)})
        .loop = loop;
  }

  void share(ShareFunction function, std::int64_t loop) override {
    Step& added = add([](const Step& step, Machine& m) {
      m.status = step.share(m.frame, step.immediate);
      return m.status == 0 ? &step + 1 : nullptr;
    });
    added.share = function;
    added.immediate = loop;
  }

  Label new_label() override {
    text_->labels.emplace_back();
    return text_->labels.size() - 1;
  }

  void bind(Label label) override { text_->labels[label] = text_->steps.size(); }

  void jump(Label label) override {
    aim(label);
    add([](const Step& step, Machine& /*m*/) { return &step + step.immediate; });
  }

  void jump_unless_any(Place mask, const Instruction& like, Label label) override {
    aim(label);
    add([](const Step& step,
           Machine& m) { return &step + (is_any_set(step, m) ? 1 : step.immediate); },
        like, {}, {mask});
  }

  void count(Place counter, Place end, Label label) override {
    aim(label);
    add(
        [](const Step& step, Machine& m) {
          const std::int64_t next = m.read<std::int64_t>(step.out) + 1;
          m.write(step.out, next);
          return &step + (next < m.read<std::int64_t>(step.in[0]) ? step.immediate : 1);
        },
        {}, counter, {end});
  }

  void fail_if_any(Place mask, const Instruction& like, std::int64_t status) override {
    add([](const Step& step,
           Machine& m) { return is_any_set(step, m) ? finish_with(step, m) : &step + 1; },
        like, {}, {mask})
        .immediate = status;
  }

  void enter() override {}
  void leave(std::int64_t status) override { add(finish_with).immediate = status; }

  std::unique_ptr<Text> finish() override {
    for (const auto& [step, label] : jumps_) {
      text_->steps[step].immediate = static_cast<std::int64_t>(text_->labels[label] - step);
    }
    return std::move(text_);
  }

 private:
  static Action copy_action(const Instruction& like) {
    return like.lanes > 1      ? copy_lanes
           : like.bytes() == 4 ? copy_one<std::uint32_t>
                               : copy_one<std::uint64_t>;
  }

  static Action action_for(const Instruction& it) {
    const bool is_narrow = width_of(it.type) == 4;
    switch (it.op) {
      case Op::splat:
        return is_narrow ? splat<std::uint32_t> : splat<std::uint64_t>;
      case Op::lanes_from:
        return copy_action(it);
      case Op::advance:
        return it.in[0] == kNone   ? advance<false, true>
               : it.in[1] == kNone ? advance<true, false>
                                   : advance<true, true>;
      case Op::load:
      case Op::store:
        return is_narrow ? access_for<std::uint32_t>(it) : access_for<std::uint64_t>(it);
      default:
        return evaluate;
    }
  }

  /// The kernels have wider vectors than this file is compiled for.
  static Loop loop_for(const Instruction& it) {
    using namespace formula;
    constexpr std::array kFormulas{kIndex<Add>, kIndex<Subtract>, kIndex<Multiply>, kIndex<Divide>};
    if (it.lanes < 8 || !is_real(it.type) || it.op < Op::add || it.op > Op::divide) {
      return nullptr;
    }
    return loop(kFormulas[static_cast<std::size_t>(it.op) - static_cast<std::size_t>(Op::add)],
                it.type == Type::f32 ? float32 : float64, Form::arrays);
  }

  std::int32_t offset_of(Place place) const {
    if (place.is_register()) {
      const bool is_index = place.kind == Place::Kind::index_register;
      return slot(kScratchSlots + (is_index ? kDataRegisters : 0) + place.at).at;
    }
    return place.kind == Place::Kind::pool ? ~place.at : place.at;
  }

  Step& add(Action action, const Instruction& like = {}, Place out = {}, const Places& in = {}) {
    Step& step = text_->steps.emplace_back();
    step.action = action;
    step.out = offset_of(out);
    step.in = {offset_of(in[0]), offset_of(in[1]), offset_of(in[2])};
    step.lanes = like.lanes;
    step.width = width_of(like.type);
    return step;
  }

  /// Makes the next step jump there.
  void aim(Label label) { jumps_.emplace_back(text_->steps.size(), label); }

  std::unique_ptr<PortableText> text_ = std::make_unique<PortableText>();
  std::vector<std::pair<std::size_t, Label>> jumps_;
};

}  // namespace

std::unique_ptr<Assembler> portable_assembler(int slot_bytes) {
  return std::make_unique<PortableAssembler>(slot_bytes);
}

}  // namespace tendril::detail::cpu
