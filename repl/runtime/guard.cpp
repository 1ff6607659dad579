#include "guard.hpp"

#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <string>
#include <utility>

#include <cxxabi.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "type_name.hpp"

namespace tendril::detail::repl {
namespace {

/// Not a `std::exception`, so that a loop which handles errors does not swallow it.
struct Interruption {};

struct Outcome {
  const char* ending = "finished";
  std::int64_t turns = 0;
  std::string message;
};

int reply_descriptor = -1;
int input_descriptor = -1;
const std::atomic<std::int64_t>* stop_at = nullptr;
Outcome outcome;

/// True only on the thread of `run`, which alone has a handler, and only until it is interrupted.
thread_local bool counts_turns = false;

/// Points a standard stream, which clang-repl uses between inputs, elsewhere for a while.
class Redirection {
 public:
  Redirection(int stream, int target) : stream_(stream), saved_(fcntl(stream, F_DUPFD_CLOEXEC, 0)) {
    dup2(target, stream);
  }
  Redirection(const Redirection&) = delete;
  Redirection& operator=(const Redirection&) = delete;
  ~Redirection() {
    dup2(saved_, stream_);
    close(saved_);
  }

 private:
  int stream_;
  int saved_;
};

void note_exception(const std::string& what) {
  outcome.ending = "threw";
  outcome.message = type_name(*abi::__cxa_current_exception_type()) + ": " + what;
}

}  // namespace

int connect(int replies, int stop, int input) {
  reply_descriptor = replies;
  input_descriptor = input;
  void* const shared = mmap(nullptr, sizeof(*stop_at), PROT_READ, MAP_SHARED, stop, 0);
  if (shared == MAP_FAILED) {
    std::perror("mmap");
    std::_Exit(EXIT_FAILURE);
  }
  stop_at = static_cast<const std::atomic<std::int64_t>*>(shared);
  for (const int descriptor : {replies, stop, input}) {
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // Ctrl-C is the front end's to handle. Programs that an input starts would inherit SIG_IGN.
  std::signal(SIGINT, [](int /*signal*/) {});
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  return 0;
}

int run(void (*input)()) {
  const Redirection reads(STDIN_FILENO, input_descriptor);
  const Redirection errors(STDERR_FILENO, STDOUT_FILENO);
  counts_turns = true;
  try {
    input();
  } catch (const Interruption&) {
    outcome.ending = "interrupted";
  } catch (const std::exception& error) {
    note_exception(error.what());
  } catch (const std::string& text) {
    note_exception(text);
  } catch (const char* text) {
    note_exception(text == nullptr ? "null" : text);
  } catch (...) {
    note_exception("thrown and not caught");
  }
  counts_turns = false;
  // A failed read or write must not silence the later inputs.
  std::clearerr(stdin);
  std::cin.clear();
  std::cout.clear();
  return 0;
}

int reply() {
  std::cout.flush();
  std::fflush(stdout);
  const Outcome last = std::exchange(outcome, {});
  return dprintf(reply_descriptor, "%s %lld %s%c", last.ending, static_cast<long long>(last.turns),
                 last.message.c_str(), '\0');
}

int quit() { std::exit(EXIT_SUCCESS); }

void count_turn() {
  if (counts_turns && ++outcome.turns >= stop_at->load(std::memory_order_relaxed)) {
    counts_turns = false;
    throw Interruption();
  }
}

}  // namespace tendril::detail::repl
