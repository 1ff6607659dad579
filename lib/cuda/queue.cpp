#include "cuda/queue.hpp"

#include <ranges>

#include <absl/cleanup/cleanup.h>

namespace tendril::detail::gpu {
namespace {

/// A longer program is a loop of many steps. The GPU should not idle while that is written down.
constexpr std::size_t kLongestGraph = 8192;

}  // namespace

Queue::Queue(Stream& owner, std::function<void(Block)> free)
    : owner_(owner), free_(std::move(free)) {
  for (cudaStream_t* stream : {&handle_, &capturing_}) {
    check(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking), "cudaStreamCreate");
  }
}

void Queue::submit(Issue issue, const void* arguments, std::size_t bytes) {
  close_batch();
  count_event("kernels");
  is_split_ = is_split_ || has_flushed_ || ++submitted_ > kLongestGraph;
  if (is_recording_ && is_split_) {
    is_recording_ = false;
    std::exchange(commands_, {}).launch_one_by_one(handle_);
  }
  if (is_recording_) {
    commands_.add(issue, arguments, bytes);
  } else {
    count_event("launches");
    issue(arguments, handle_);
  }
}

void Queue::submit_in_batch(const std::function<bool(Batch&)>& join,
                            const std::function<std::unique_ptr<Batch>()>& start) {
  if (batch_ == nullptr || !join(*batch_)) {
    close_batch();
    batch_ = start();
  }
  if (holds_ == 0) {
    close_batch();
  }
}

void Queue::close_batch() {
  if (const std::unique_ptr<Batch> batch = std::move(batch_)) {
    batch->submit(owner_);
    for (const Block& block : std::exchange(freed_in_batch_, {})) {
      if (!keep(block)) {
        free_(block);
      }
    }
  }
}

void Queue::hold(Graphs* graphs) {
  ++holds_;
  if (graphs != nullptr && graphs_ == nullptr) {
    graphs_ = graphs;
    is_recording_ = graphs->suits_program;
    submitted_ = 0;
    has_flushed_ = is_split_ = false;
  }
}

void Queue::release(const Graphs* graphs) {
  --holds_;
  if (graphs == nullptr || graphs != graphs_) {
    close_batch();
    return;
  }
  const absl::Cleanup end = [this] {
    std::exchange(graphs_, nullptr)->suits_program = !is_split_ && submitted_ > 1;
    is_recording_ = false;
  };
  flush();
}

void Queue::flush() {
  close_batch();
  has_flushed_ = submitted_ > 0;
  const absl::Cleanup free = [this] { free_kept_blocks(); };
  if (!commands_.empty()) {
    graphs_->launch(std::exchange(commands_, {}), capturing_, handle_);
  }
}

void Queue::free_kept_blocks() {
  // The cache then hands out the lowest first, so that the next run gets the same addresses.
  for (const Block& block : kept_ | std::views::reverse) {
    free_(block);
  }
  kept_.clear();
}

bool Queue::keep(Block block) {
  if (batch_ != nullptr) {
    freed_in_batch_.push_back(block);
  } else if (is_recording_) {
    kept_.insert(block);
  }
  return batch_ != nullptr || is_recording_;
}

void* Queue::take(std::size_t bytes) {
  const auto found = kept_.lower_bound({bytes, nullptr});
  return found != kept_.end() && found->first == bytes ? kept_.extract(found).value().second
                                                       : nullptr;
}

}  // namespace tendril::detail::gpu
