#include "executable/fused_group.hpp"

#include <algorithm>
#include <atomic>
#include <functional>
#include <numeric>
#include <vector>

#include "core/transfer.hpp"
#include "cpu/runtime/parallel.hpp"
#include "executable/strided_reader.hpp"

namespace tendril::detail {
namespace {

/// The part of a 32 KiB L1 cache that the blocks of all places may fill.
constexpr std::int64_t kCacheBytes = 24 << 10;
/// Below this, calling a loop costs more than missing the L1 cache.
constexpr std::int64_t kLeastBlockBytes = 1024;
constexpr std::int64_t kMostBlockBytes = 4096;
/// Arrays of this many bytes in all come from main memory.
constexpr std::int64_t kStreamedBytes = 16 << 20;
constexpr std::int64_t kCacheLineBytes = 64;
/// What an addition gets through in about the time that it takes to wake a thread and join it.
constexpr std::int64_t kGrainBytes = 128 << 10;
/// An array this large is in no thread's own cache, so nothing is lost if each takes the next share
/// as it becomes free, and a slow thread then holds up no other.
constexpr std::int64_t kSharedOutBytes = 8 << 20;
constexpr std::int64_t kShareBytes = 128 << 10;
/// A multiple of the lanes of every vector, so that only the last block has a tail.
constexpr std::int64_t kLanes = 64;

constexpr std::size_t aligned(std::size_t bytes) {
  return (bytes + kBlockAlignment - 1) & -kBlockAlignment;
}

/// The number of elements after which `operand` repeats when it is broadcast to `shape`.
std::int64_t period_of(Sizes operand, Sizes shape) {
  const auto first = std::ranges::find_if(operand, [](std::int64_t size) { return size != 1; });
  const Sizes spanned = shape.last(static_cast<std::size_t>(operand.end() - first));
  return std::accumulate(spanned.begin(), spanned.end(), std::int64_t{1}, std::multiplies());
}

std::int64_t array_count(const BlockCode& code) {
  return std::ssize(code.results) +
         std::ranges::count(code.operands, false, &BlockCode::Operand::is_scalar);
}

/// Whether the arrays come from main memory, and none is broadcast.
bool is_streamed(const Program& program, const BlockCode& code, std::int64_t size) {
  return size >= kStreamedBytes / code.item_bytes / array_count(code) &&
         std::ranges::all_of(code.operands, [&](const BlockCode::Operand& operand) {
           return operand.is_scalar || size_of(program.specs[operand.value]) >= size;
         });
}

std::int64_t choose_block(const Program& program, const BlockCode& code, Sizes shape,
                          std::int64_t size) {
  // A streamed block is fetched while the one before it is computed. A long one would ask for more
  // lines at once than the processor can wait for.
  const std::int64_t most_bytes =
      is_streamed(program, code, size)
          ? kLeastBlockBytes
          : std::clamp(kCacheBytes / (array_count(code) + code.register_count), kLeastBlockBytes,
                       kMostBlockBytes);
  const std::int64_t most = most_bytes / code.item_bytes;
  if (size <= most) {
    return size;
  }
  // If a block is a whole number of a broadcast row, each thread gathers that row only once.
  std::int64_t unit = 1;
  for (const BlockCode::Operand& operand : code.operands) {
    const std::int64_t period = period_of(program.specs[operand.value].shape, shape);
    unit = period <= most ? std::max(unit, period) : unit;
  }
  unit = std::lcm(unit, kLanes) <= most ? std::lcm(unit, kLanes) : unit;
  return most / unit * unit;
}

}  // namespace

/// Where the operands and results of one run are.
struct FusedGroup::Arrays {
  struct Start {
    std::byte* data;
    /// Zero for a scalar, and for an operand that has a reader.
    std::int64_t item_bytes;
  };

  struct Strided {
    Strided(std::size_t own_place, const ArrayHeader& array, Sizes shape)
        : place(own_place), reader(array, shape) {}

    std::size_t place;
    StridedReader reader;
  };

  explicit Arrays(std::size_t count)
      : memory(count * sizeof(Start)), starts(memory.as<Start>(), count) {}

  Scratch memory;
  std::span<Start> starts;
  PooledVector<Strided> strided;
  PooledVector<Tensor> copies;
};

FusedGroup::FusedGroup(const Program& program, BlockCode code)
    : code_(std::move(code)),
      shape_(program.specs[code_.results[0].value].shape),
      size_(size_of(program.specs[code_.results[0].value])),
      is_streamed_(is_streamed(program, code_, size_)),
      block_(choose_block(program, code_, shape_, size_)),
      register_bytes_(aligned(static_cast<std::size_t>(block_ * code_.item_bytes))),
      grain_(kGrainBytes / code_.item_bytes / code_.cost / block_ + 1) {}

void FusedGroup::bind_operand(std::size_t place, const Tensor& tensor, Arrays& arrays) const {
  const ArrayHeader& array = array_of(tensor);
  if (code_.operands[place].is_scalar) {
    arrays.starts[place] = {array.data(), 0};
  } else if (array.size == size_ && array.has(Header::kDense)) {
    arrays.starts[place] = {array.data(), itemsize(array.dtype)};
  } else {
    arrays.starts[place] = {nullptr, 0};
    const StridedReader& reader = arrays.strided.emplace_back(place, array, shape_).reader;
    if (size_ > block_ && reader.is_transposed()) {
      arrays.strided.pop_back();
      bind_operand(place, arrays.copies.emplace_back(dense_host_array(tensor)), arrays);
    }
  }
}

void FusedGroup::run(std::span<const backend::Input> inputs, std::span<Tensor> outputs) const {
  Arrays arrays(inputs.size() + outputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    bind_operand(i, *inputs[i], arrays);
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const BlockCode::Result& result = code_.results[i];
    if (result.donor >= 0 && inputs[result.donor].donated() &&
        is_reusable(array_of(*inputs[result.donor]))) {
      outputs[i] = std::move(donor(inputs[result.donor]));
    } else {
      outputs[i] = allocate_host(shape_, size_, result.dtype);
    }
    arrays.starts[inputs.size() + i] = {array_of(outputs[i]).data(), itemsize(result.dtype)};
  }
  if (size_ == block_) {
    run_elements(arrays, 0, size_);
    return;
  }
  const std::int64_t blocks = (size_ + block_ - 1) / block_;
  const auto run_blocks = [&](std::int64_t first, std::int64_t last) {
    run_elements(arrays, first * block_, std::min(last * block_, size_));
  };
  if (size_ * code_.item_bytes < kSharedOutBytes) {
    cpu::parallel_for(blocks, grain_, run_blocks);
    return;
  }
  const std::int64_t share = kShareBytes / code_.item_bytes / block_;
  std::atomic<std::int64_t> next = 0;
  cpu::parallel_parts(cpu::part_count(blocks, share), [&](int /*part*/) {
    for (std::int64_t first = 0; (first = next.fetch_add(share)) < blocks;) {
      run_blocks(first, first + share);
    }
  });
}

void FusedGroup::run_elements(const Arrays& arrays, std::int64_t begin, std::int64_t end) const {
  using Cursor = StridedReader::Cursor;
  // One arena holds the registers, a buffer and a cursor for each reader, and the table of places.
  const auto registers = static_cast<std::size_t>(code_.register_count);
  const std::size_t readers = arrays.strided.size();
  const std::size_t buffer_bytes = (registers + readers) * register_bytes_;
  const Scratch arena(buffer_bytes + readers * sizeof(Cursor) +
                      (arrays.starts.size() + registers) * sizeof(std::byte*));
  auto* const buffers = arena.as<std::byte>();
  auto* const cursors = reinterpret_cast<Cursor*>(buffers + buffer_bytes);
  auto* const places = reinterpret_cast<std::byte**>(cursors + readers);
  for (std::size_t i = 0; i < registers; ++i) {
    places[arrays.starts.size() + i] = buffers + i * register_bytes_;
  }
  for (std::size_t i = 0; i < readers; ++i) {
    new (cursors + i) Cursor{buffers + (registers + i) * register_bytes_};
  }

  for (; begin < end; begin += block_) {
    const std::int64_t count = std::min(block_, end - begin);
    // Only the first and last loops of a group touch memory, so the hardware would not fetch ahead
    // while those between them compute.
    const std::int64_t ahead = begin + block_;
    if (is_streamed_ && ahead + block_ <= size_) {
      for (const auto& [data, item_bytes] : arrays.starts) {
        for (std::int64_t line = 0; line < block_ * item_bytes; line += kCacheLineBytes) {
          __builtin_prefetch(data + ahead * item_bytes + line);
        }
      }
    }
    for (std::size_t i = 0; i < arrays.starts.size(); ++i) {
      places[i] = arrays.starts[i].data + begin * arrays.starts[i].item_bytes;
    }
    for (std::size_t i = 0; i < readers; ++i) {
      const auto& [place, reader] = arrays.strided[i];
      places[place] = const_cast<std::byte*>(reader.read(begin, count, cursors[i]));
    }
    code_.run(places, count);
  }
}

}  // namespace tendril::detail
