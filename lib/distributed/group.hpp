#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sys/types.h>

#include "distributed/launch.hpp"
#include "distributed/summary.hpp"

namespace tendril::detail::dist {

/// The processes of this run, which every World stands for.
///
/// Note [Meetings]. Before any element moves, the ranks exchange a few words of fixed size: whether
/// each is making a call, has failed to prepare one or is leaving, and a hash of its summary. Since
/// that message is the same whatever a rank is about to do, it always matches. All ranks then draw
/// one conclusion from it, so either all go on or all throw, and they stay in step.
class Group {
 public:
  /// Connects on first use, and is never destroyed.
  static Group& instance();

  const Place& place() const { return connection_.place; }

  /// The sole use of the transport, for a call that all ranks have agreed on.
  struct Turn {
    std::unique_lock<std::mutex> lock;
    Transport& transport;
    /// Counts meetings from 1, and is the same on every rank.
    std::int64_t number;
  };

  /// Waits for the other ranks, of which there must be some. Throws WorldError in the name of `op`
  /// unless all have this summary.
  Turn agree(std::string_view op, const std::string& summary);

  /// Takes the place of a call that this rank cannot make, so that the others throw too.
  void refuse(const std::string& reason);

 private:
  enum class Intent : std::uint64_t { call, refuse, leave };

  struct Greeting {
    Intent intent;
    std::uint64_t hash;
    std::uint64_t length;
  };

  Group();

  /// Why the ranks cannot go on, or nothing. `text` is a summary or a reason. Needs the lock.
  std::optional<std::string> meet(Intent intent, const std::string& text);

  /// The text of `rank`, on every rank.
  RankSummary share(int rank, const std::string& own_text) const;

  bool is_forked() const;
  void leave() noexcept;
  void end_at_exit() noexcept;

  Connection connection_;
  pid_t process_;
  std::mutex mutex_;
  std::vector<Greeting> greetings_;
  std::int64_t meetings_ = 0;
  /// The first rank that left. There are no meetings after that.
  std::optional<int> departed_;
};

}  // namespace tendril::detail::dist
