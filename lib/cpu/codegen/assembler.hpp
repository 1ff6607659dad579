#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "cpu/codegen/frame.hpp"
#include "cpu/runtime/kernel_table.hpp"
#include "scalar/code.hpp"

namespace tendril::detail::cpu {

/// Where a value is: the number of a register, or an offset in bytes.
struct Place {
  /// Indices go in one kind of register, and all data in the other.
  enum class Kind : std::uint8_t { data_register, index_register, frame, pool, nowhere };

  bool operator==(const Place&) const = default;

  bool is_register() const { return kind <= Kind::index_register; }
  bool exists() const { return kind != Kind::nowhere; }

  Kind kind = Kind::nowhere;
  std::int32_t at = 0;
};

using Places = std::array<Place, 3>;
using Label = std::size_t;

/// What an Assembler has written, ready to run.
class Text {
 public:
  virtual ~Text() = default;

  /// Runs the function that begins at a label, and gives its status.
  virtual std::int64_t run(Label entry, std::byte* frame) const = 0;
};

/// Writes the instructions of one kind of processor. The lanes of a register beyond those of its
/// value may hold anything. A `like` argument gives the type and lanes of a value.
class Assembler {
 public:
  struct Registers {
    int data;
    int index;
    /// How many slots after the scratch ones the Assembler keeps for itself.
    int slots = 0;
  };

  explicit Assembler(int slot_bytes) : slot_bytes_(slot_bytes) {}
  Assembler(const Assembler&) = delete;
  Assembler& operator=(const Assembler&) = delete;
  virtual ~Assembler() = default;

  Place slot(int number) const {
    return {Place::Kind::frame, kFrameHeaderBytes + number * slot_bytes_};
  }

  virtual Registers registers() const = 0;

  /// Whether this operand may be in the frame or the pool, if `others` of them are already.
  virtual bool reads_memory(const scalar::Instruction& instruction, std::size_t operand,
                            int others) const = 0;

  /// Between any two places.
  virtual void move(Place to, Place from, const scalar::Instruction& like) = 0;

  /// Any op from `add` to `store`, but for `call` and `pin`. `out` is a register, and may be that
  /// of an operand.
  virtual void compute(const scalar::Instruction& instruction, Place out, const Places& in) = 0;

  /// Calls a loop on the scratch slots. No register survives it.
  virtual void call(Loop loop, int lanes) = 0;

  /// The same for a shared loop. If that fails, the function returns its status.
  virtual void share(ShareFunction function, std::int64_t loop) = 0;

  virtual Label new_label() = 0;
  virtual void bind(Label label) = 0;
  virtual void jump(Label label) = 0;
  virtual void jump_unless_any(Place mask, const scalar::Instruction& like, Label label) = 0;

  /// Adds 1 to a register, and jumps if it is still below `end`, which is in memory.
  virtual void count(Place counter, Place end, Label label) = 0;

  /// Returns `status` if any lane of a mask is set.
  virtual void fail_if_any(Place mask, const scalar::Instruction& like, std::int64_t status) = 0;

  /// The beginning of a function of a frame, and a return from it.
  virtual void enter() = 0;
  virtual void leave(std::int64_t status) = 0;

  /// Null if the system refuses executable memory.
  virtual std::unique_ptr<Text> finish() = 0;

 private:
  int slot_bytes_;
};

/// Needs AVX2 and FMA. It is null on other hosts than x86-64.
std::unique_ptr<Assembler> x86_assembler(int slot_bytes);
std::unique_ptr<Assembler> aarch64_assembler(int slot_bytes);

/// Its Text is interpreted.
std::unique_ptr<Assembler> portable_assembler(int slot_bytes);

}  // namespace tendril::detail::cpu
