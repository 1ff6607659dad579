#pragma once

#include <cstddef>
#include <list>
#include <vector>

#include "cuda/stream.hpp"

namespace tendril::detail::gpu {

/// Work that is written down, to be issued later.
class Commands {
 public:
  bool operator==(const Commands&) const = default;
  bool empty() const { return commands_.empty(); }

  void add(Issue issue, const void* arguments, std::size_t bytes);
  void issue(cudaStream_t stream) const;

  /// The same, for a stream that is not capturing.
  void launch_one_by_one(cudaStream_t stream) const;

 private:
  struct Command {
    bool operator==(const Command&) const = default;

    Issue issue;
    std::size_t offset;
  };

  std::vector<Command> commands_;
  std::vector<std::byte> arguments_;
};

/// The graphs of a program's latest runs. See Note [Holding launches back].
class Graphs final : public Replay {
 public:
  Graphs() = default;
  Graphs(const Graphs&) = delete;
  Graphs& operator=(const Graphs&) = delete;
  ~Graphs() override;

  /// Puts the commands into `stream`, as one graph unless CUDA refuses to make that.
  void launch(Commands commands, cudaStream_t capturing, cudaStream_t stream);

  /// Whether the last run had several launches, and no wait between them.
  bool suits_program = false;

 private:
  struct Graph {
    Commands commands;
    cudaGraphExec_t executable;
  };

  /// Null if CUDA refuses.
  cudaGraphExec_t executable_of(cudaGraph_t graph);

  /// The most recently launched first.
  std::list<Graph> graphs_;
  /// How many times in a row CUDA has made no graph.
  int refusals_ = 0;
};

}  // namespace tendril::detail::gpu
