#include "cuda/graphs.hpp"

#include <algorithm>
#include <cstring>
#include <exception>
#include <utility>

namespace tendril::detail::gpu {
namespace {

/// A step whose results are its next arguments takes turns between a few sets of addresses.
constexpr std::size_t kKeptGraphs = 4;
/// One refusal may be the doing of another thread.
constexpr int kMostRefusals = 3;

/// Null if a command fails. It then reports its own error when it is issued for real.
cudaGraph_t captured(const Commands& commands, cudaStream_t stream) {
  // In this mode other threads may go on, though one that synchronises the device spoils the
  // capture.
  if (!succeeds(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed))) {
    return nullptr;
  }
  bool is_whole = true;
  try {
    commands.issue(stream);
  } catch (const std::exception&) {
    is_whole = false;
  }
  cudaGraph_t graph = nullptr;
  if (succeeds(cudaStreamEndCapture(stream, &graph)) && !is_whole) {
    succeeds(cudaGraphDestroy(std::exchange(graph, nullptr)));
  }
  return graph;
}

}  // namespace

void Commands::add(Issue issue, const void* arguments, std::size_t bytes) {
  constexpr std::size_t kAlignment = alignof(std::max_align_t);
  const std::size_t offset = arguments_.size();
  arguments_.resize(offset + (bytes + kAlignment - 1) / kAlignment * kAlignment);
  std::memcpy(&arguments_[offset], arguments, bytes);
  commands_.push_back({issue, offset});
}

void Commands::issue(cudaStream_t stream) const {
  for (const Command& command : commands_) {
    command.issue(&arguments_[command.offset], stream);
  }
}

void Commands::launch_one_by_one(cudaStream_t stream) const {
  for (std::size_t i = 0; i < commands_.size(); ++i) {
    count_event("launches");
  }
  issue(stream);
}

Graphs::~Graphs() {
  // A graph that is still running is freed when it ends.
  for (const Graph& graph : graphs_) {
    succeeds(cudaGraphExecDestroy(graph.executable));
  }
}

cudaGraphExec_t Graphs::executable_of(cudaGraph_t graph) {
  cudaGraphExec_t executable = nullptr;
  if (graphs_.size() == kKeptGraphs) {
    // An update costs less than a new graph, and leaves launches that are under way as they are.
    executable = graphs_.back().executable;
    graphs_.pop_back();
    if (cudaGraphExecUpdateResultInfo outcome{};
        succeeds(cudaGraphExecUpdate(executable, graph, &outcome))) {
      return executable;
    }
    succeeds(cudaGraphExecDestroy(executable));
  }
  return succeeds(cudaGraphInstantiateWithFlags(&executable, graph, 0)) ? executable : nullptr;
}

void Graphs::launch(Commands commands, cudaStream_t capturing, cudaStream_t stream) {
  if (const auto known = std::ranges::find(graphs_, commands, &Graph::commands);
      known != graphs_.end()) {
    graphs_.splice(graphs_.begin(), graphs_, known);
  } else {
    cudaGraphExec_t executable = nullptr;
    if (cudaGraph_t graph = refusals_ >= kMostRefusals ? nullptr : captured(commands, capturing)) {
      count_event("graph_captures");
      executable = executable_of(graph);
      succeeds(cudaGraphDestroy(graph));
    }
    if (executable == nullptr) {
      refusals_ = std::min(refusals_ + 1, kMostRefusals);
      commands.launch_one_by_one(stream);
      return;
    }
    refusals_ = 0;
    graphs_.push_front({std::move(commands), executable});
  }
  count_event("launches");
  check(cudaGraphLaunch(graphs_.front().executable, stream), "cudaGraphLaunch");
}

}  // namespace tendril::detail::gpu
