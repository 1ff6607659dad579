#pragma once

// What the code that the front end writes calls to run an input. The functions that return an int
// do so only because clang-repl calls them as initialisers of variables.

#include <type_traits>

namespace tendril::detail::repl {

/// Takes three file descriptors from the front end: the pipe for replies, a file that holds the
/// turn of a loop at which to stop, and what inputs get as their standard input.
int connect(int replies, int stop, int input);

/// Calls `input`, and catches whatever it throws.
int run(void (*input)());

/// Tells the front end how the last `run` ended, as "ENDING TURNS MESSAGE" and a null character.
int reply();

/// Ends the process while the code of the inputs' destructors is still there. clang-repl itself
/// unloads it first.
int quit();

/// Counts a turn of a loop, and throws if the front end asks to stop there.
void count_turn();

/// The front end puts this into every loop, so that Ctrl-C can unwind the stack.
constexpr bool turn() {
  if (!std::is_constant_evaluated()) {
    count_turn();
  }
  return false;
}

/// `auto& [name] = as_array(variable)` names a variable again and, unlike a reference, leaves
/// `decltype(name)` its type.
template <class T>
auto& as_array(T& variable) {
  return reinterpret_cast<T(&)[1]>(variable);
}

}  // namespace tendril::detail::repl
