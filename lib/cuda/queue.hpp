#pragma once

// Note [Holding launches back]
// Work goes into the stream as it is submitted, except between `hold` and `release`. There, jobs
// such as an optimizer's steps gather in a batch, which is one launch.
//
// A jitted program also brings its Replay. If its last run did not wait in the middle, this run's
// work is written down as commands, and launched as one CUDA graph. A run whose commands have the
// same bytes as an earlier one's, addresses included, launches that graph again. Otherwise the
// commands are captured, which updates a graph or makes one. Whatever needs the real stream, such
// as a wait, first sends all that is held, so holding never changes the order of work.
//
// Only commands run under capture, and on a stream of their own. So no allocation, wait or code of
// a user's can break the rules of capture.

#include <cstddef>
#include <memory>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "cuda/graphs.hpp"
#include "cuda/stream.hpp"

namespace tendril::detail::gpu {

/// The part of a Stream that holds work back. Its owner locks it.
class Queue {
 public:
  /// A block's size, and its address.
  using Block = std::pair<std::size_t, void*>;

  /// `free` takes a block that no held work uses.
  Queue(Stream& owner, std::function<void(Block)> free);

  /// Work that is put here directly overtakes what is held.
  cudaStream_t handle() const { return handle_; }

  bool is_recording() const { return is_recording_; }

  void submit(Issue issue, const void* arguments, std::size_t bytes);
  void submit_in_batch(const std::function<bool(Batch&)>& join,
                       const std::function<std::unique_ptr<Batch>()>& start);
  void hold(Graphs* graphs);
  void release(const Graphs* graphs);

  void close_batch();

  /// Sends all that is held to the stream.
  void flush();

  /// Takes a freed block if held work may use it, and otherwise gives false.
  bool keep(Block block);

  /// One of those of exactly this size, or null.
  void* take(std::size_t bytes);

 private:
  void free_kept_blocks();

  Stream& owner_;
  std::function<void(Block)> free_;
  cudaStream_t handle_ = nullptr;
  cudaStream_t capturing_ = nullptr;

  int holds_ = 0;
  std::unique_ptr<Batch> batch_;
  /// The jobs of a batch run side by side, so none may get memory that another has freed.
  std::vector<Block> freed_in_batch_;
  std::set<Block> kept_;

  /// Of the outermost program that holds the queue.
  Graphs* graphs_ = nullptr;
  bool is_recording_ = false;
  Commands commands_;
  /// In this run of the program: its commands, and whether a flush has come between two of them.
  std::size_t submitted_ = 0;
  bool has_flushed_ = false;
  bool is_split_ = false;
};

}  // namespace tendril::detail::gpu
