#include "cpu/runtime/contention.hpp"

#include "support/catch.hpp"

using namespace std::chrono_literals;
using tendril::detail::cpu::ThreadAccount;

TEST_CASE("threads that lose time pause for ten times as long") {
  const ThreadAccount::Clock::time_point start(1h);
  ThreadAccount account;
  account.note(start, 4ms + 100us, 100us);
  CHECK(!account.allows_threads(start + 39ms));
  CHECK(account.allows_threads(start + 40ms));
}

TEST_CASE("what threads have gained excuses a late one, but not many") {
  const ThreadAccount::Clock::time_point start(1h);
  ThreadAccount account;
  account.note(start, 1s, 2s);
  account.note(start, 8ms, 0ms);
  CHECK(account.allows_threads(start));
  account.note(start, 8ms, 0ms);
  CHECK(!account.allows_threads(start));
}
