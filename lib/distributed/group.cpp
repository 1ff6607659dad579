#include "distributed/group.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <functional>

#include <unistd.h>

#include <tendril/distributed/error.hpp>

#include "base/counters.hpp"
#include "base/fail.hpp"

namespace tendril::detail::dist {
namespace {

using tendril::dist::WorldError;

/// Null until the group is complete, which MPI may be finalised before.
constinit Group* connected = nullptr;

std::string explain_departure(int rank) {
  return concatenate("rank ", rank, " has exited or finalised MPI, so no collective can complete; ",
                     "every rank must make the same calls before it ends");
}

}  // namespace

Group& Group::instance() {
  static auto* const group = new Group;
  return *group;
}

Group::Group()
    : connection_(connect([] {
        if (connected != nullptr) {
          connected->leave();
        }
      })),
      process_(getpid()),
      greetings_(place().size) {
  if (connection_.transport != nullptr) {
    connected = this;
    // MPI cannot start twice, so it outlasts every World.
    std::atexit([] { connected->end_at_exit(); });
  }
}

Group::Turn Group::agree(std::string_view op, const std::string& summary) {
  if (is_forked()) {
    fail<WorldError>(op, ": this is a forked child of rank ", place().rank,
                     ", and not a rank itself; make the call in the parent");
  }
  std::unique_lock lock(mutex_);
  const TimedScope timed("dist", "waiting_seconds");
  if (const std::optional<std::string> obstacle = meet(Intent::call, summary)) {
    fail<WorldError>(op, ": ", *obstacle);
  }
  return {std::move(lock), *connection_.transport, meetings_};
}

void Group::refuse(const std::string& reason) {
  if (place().size > 1 && !is_forked()) {
    const std::scoped_lock lock(mutex_);
    meet(Intent::refuse, reason);
  }
}

std::optional<std::string> Group::meet(Intent intent, const std::string& text) {
  if (departed_) {
    return explain_departure(*departed_);
  }
  greetings_[place().rank] = {intent, std::hash<std::string>()(text), text.size()};
  connection_.transport->meet(std::as_writable_bytes(std::span(greetings_)));
  ++meetings_;

  const auto first_rank = [&](const auto& holds) -> std::optional<int> {
    const auto found = std::ranges::find_if(greetings_, holds);
    return found == greetings_.end() ? std::nullopt
                                     : std::optional(static_cast<int>(found - greetings_.begin()));
  };
  departed_ = first_rank([](const Greeting& one) { return one.intent == Intent::leave; });
  if (departed_) {
    return explain_departure(*departed_);
  }
  if (const auto rank =
          first_rank([](const Greeting& one) { return one.intent != Intent::call; })) {
    return concatenate("rank ", *rank, " failed with: ", share(*rank, text).text);
  }
  if (const auto rank =
          first_rank([&](const Greeting& one) { return one.hash != greetings_[0].hash; })) {
    const RankSummary first = share(0, text);
    return explain_difference(first, share(*rank, text));
  }
  return std::nullopt;
}

RankSummary Group::share(int rank, const std::string& own_text) const {
  RankSummary shared{rank, own_text};
  shared.text.resize(greetings_[rank].length);
  connection_.transport->broadcast(std::as_writable_bytes(std::span(shared.text)), rank);
  return shared;
}

bool Group::is_forked() const { return getpid() != process_; }

void Group::leave() noexcept {
  // The launcher kills this process if another one fails while it waits.
  std::fflush(nullptr);
  try {
    const std::scoped_lock lock(mutex_);
    meet(Intent::leave, {});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tendril: warning: %s\n", error.what());
  }
}

void Group::end_at_exit() noexcept {
  // If another thread is in a collective, MPI is left as it is and the launcher ends the run.
  if (!is_forked() && mutex_.try_lock()) {
    mutex_.unlock();
    connection_.transport->end();
  }
}

}  // namespace tendril::detail::dist
