#include <sstream>
#include <string>

#include <tendril/solve/driver.hpp>

namespace tendril::solve::detail {
namespace {

/// A failure's code has the status in its lowest digit to this base, and the steps above it.
constexpr std::int32_t kStatuses = 32;

struct Run {
  Leaves state;
  Tensor status;
};

Tensor status_of(const Progress& progress, const DriverOptions& options) {
  return end_if(progress.status, progress.steps >= options.max_steps, Status::out_of_steps);
}

/// Whether the watch lets the solver go on. It sees each step once.
Tensor ask_watch(const Watch& watch, const Progress& progress, const Tensor& steps_before) {
  const Tensor yes = ones({}, bool_);
  const auto ask = [watch](const Progress& seen, const Tensor& is_new) {
    return tensor(!is_new || watch(seen)).to(is_new.device());
  };
  return pure_callback(ask, yes, stop_gradient(progress), progress.steps != steps_before);
}

Solution<Leaves> checked(const Solution<Leaves>& solution, const Tensor& value,
                         const DriverOptions& options) {
  const Tensor code = minimum(solution.steps, INT32_MAX / kStatuses) * kStatuses + solution.status;
  const auto raise = [name = std::string(options.name),
                      value_name = std::string(options.value_name)](std::int32_t seen, float last) {
    std::ostringstream text;
    text << name << ": " << describe(static_cast<Status>(seen % kStatuses)) << ". After "
         << seen / kStatuses << (seen / kStatuses == 1 ? " step, " : " steps, ") << value_name
         << " is " << last;
    throw SolveError(text.str());
  };
  return error_if(solution, ~(solution.ok | (solution.status == Status::stopped)), raise, code,
                  value);
}

}  // namespace

Solution<Leaves> drive(Leaves start, tendril::detail::FunctionRef<Leaves(Leaves)> step,
                       tendril::detail::FunctionRef<Progress(const Leaves&)> progress,
                       const DriverOptions& options) {
  if (options.max_steps < 0) {
    throw ValueError(std::string(options.name) + ": max_steps must not be negative");
  }
  const auto goes_on = [](const Run& run) { return run.status == Status::running; };
  const auto advance = [&](Run run) {
    const Tensor steps_before = options.watch ? progress(run.state).steps : Tensor();
    run.state = step(std::move(run.state));
    const Progress now = progress(run.state);
    run.status = status_of(now, options);
    if (options.watch) {
      run.status =
          end_if(run.status, ~ask_watch(options.watch, now, steps_before), Status::stopped);
    }
    return run;
  };
  const auto finish = jit([&](const Run& run) {
    return while_loop(goes_on, advance, run, {.max_steps = options.max_calls});
  });

  const Tensor first_status = status_of(progress(start), options);
  Run run{std::move(start), first_status};
  // Compiling starts to pay once the steps so far have taken about as long as it will.
  for (std::int64_t calls = 0; is_readable(run.status) && goes_on(run); ++calls) {
    if (calls == options.eager_calls) {
      try {
        run = finish(run);
        continue;
      } catch (const TransformError&) {  // NOLINT(bugprone-empty-catch): the function reads values.
      }
    }
    run = advance(std::move(run));
  }
  if (!is_readable(run.status)) {
    run = finish(run);
  }

  const Progress last = progress(run.state);
  const Solution<Leaves> solution{std::move(run.state), last.steps, run.status == Status::converged,
                                  run.status};
  return options.on_failure == report ? solution : checked(solution, last.value, options);
}

}  // namespace tendril::solve::detail
