// The NaN check and the profiler.

#include <cmath>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>

#include <nlohmann/json.hpp>
#include <unistd.h>

#include <tendril/backend/interpreter.hpp>
#include <tendril/core.hpp>
#include <tendril/nan_check.hpp>
#include <tendril/profiler.hpp>
#include <tendril/transforms.hpp>

#include "hooks/log.hpp"
#include "support/captured_stream.hpp"
#include "support/catch.hpp"
#include "support/deferred_device.hpp"

namespace td = tendril;
using namespace td::testing;
using td::Tensor;

namespace {

using Calls = std::map<std::string, std::int64_t>;

Calls calls_of(const td::Profiler& profiler) {
  Calls calls;
  for (const td::Profiler::Op& op : profiler.ops()) {
    calls[to_string(op.device) + " " + op.name] = op.calls;
  }
  return calls;
}

Tensor log_of_less(const Tensor& x) { return td::exp(td::log(x - 2)); }

}  // namespace

TEST_CASE("the NaN check names the first op that produces one, while it is alive") {
  const td::DType dtype = GENERATE(td::float16, td::bfloat16, td::float32, td::float64);
  const Tensor x = td::tensor({3, 1}, dtype);
  {
    const td::NanCheck check;
    CHECK(log_of_less(x[0]).item<double>() == 1);
    CHECK(std::isinf((1 / (x - x))[0].item<double>()));
    check_throws<td::NanError>([&] { return log_of_less(x); }, {"log: ", to_string(dtype), "[2]"});
    check_throws<td::NanError>([&] { return td::vmap(log_of_less)(x); }, {"log: "});
    check_throws<td::NanError>([&] { return log_of_less(x.to(deferred_device())); }, {"log: "});
  }
  CHECK(td::any(td::isnan(log_of_less(x))));
}

TEST_CASE("the NaN check says when an input held one already, and loses no input") {
  Tensor data = td::tensor({1.f, NAN});
  const td::NanCheck check;
  check_throws<td::NanError>([&] { return 1 + std::move(data); }, {"add: ", "input 1 already"});
  // NOLINTNEXTLINE(bugprone-use-after-move): the op that failed must not have taken it.
  CHECK(td::sum(td::where(td::isnan(data), 0, data)).item<double>() == 1);
}

TEST_CASE("the NaN check names the op whose derivative produced one") {
  const Function f = [](const Tensor& x) { return td::where(x > 0, td::sqrt(x), 0); };
  const Tensor zero = td::tensor(0.0);
  const td::NanCheck check;
  CHECK(f(zero).item<double>() == 0);
  check_throws<td::NanError>([&] { return td::grad(f)(zero); }, {"in the backward pass of sqrt"});
}

TEST_CASE("a NaN check inside grad or vmap sees their values") {
  const Function f = [](const Tensor& x) {
    const td::NanCheck check;
    return log_of_less(x);
  };
  CHECK(td::grad(f)(td::tensor(3.0)).item<double>() == 1);
  check_throws<td::NanError>([&] { return td::vmap(td::grad(f))(td::tensor({3.0, 1.0})); },
                             {"log: "});
}

TEST_CASE("the profiler counts the ops of its scope, forward and backward") {
  const Tensor x = td::ones({8});
  const Tensor there = x.to(deferred_device());
  const td::Profiler profiler({.print = false});
  static_cast<void>(td::tanh(x + x) + x);
  const Tensor sum = there + there;
  CHECK(queued_work(deferred_device()) == 0);
  CHECK(calls_of(profiler) == Calls{{"cpu add", 2}, {"cpu tanh", 1}, {"deferred:0 add", 1}});
  static_cast<void>(td::grad(td::sin)(x[0]));
  CHECK(calls_of(profiler)["cpu cos"] == 1);
}

TEST_CASE("both monitors see the ops of a definition, in either order") {
  const Tensor x = td::tensor({INFINITY, 0.f}).to(deferred_device());
  const auto fails = [&] {
    check_throws<td::NanError>([&] { return td::softmax(x); }, {"divide: "});
  };
  {
    const td::Profiler profiler({.print = false});
    const td::NanCheck check;
    fails();
    CHECK(calls_of(profiler)["deferred:0 max"] == 1);
  }
  const td::NanCheck check;
  const td::Profiler profiler({.print = false});
  fails();
  CHECK(calls_of(profiler)["deferred:0 max"] == 1);
}

TEST_CASE("at its end the profiler prints each op and completes a Chrome trace") {
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("tendril_trace_" + std::to_string(getpid()));
  const Tensor x = td::ones({2, 3}).to(deferred_device());
  const CapturedStream errors(std::cerr);
  double in_ops = 0;
  {
    const td::Profiler profiler({.trace = path});
    static_cast<void>(td::softmax(x));
    for (const td::Profiler::Op& op : profiler.ops()) {
      CHECK(op.seconds >= 0);
      in_ops += op.seconds;
    }
    CHECK(errors.text().empty());
  }
  CHECK(errors.text().starts_with("op "));
  CHECK(errors.text().find("\nsoftmax ") != std::string::npos);

  const nlohmann::json events = nlohmann::json::parse(std::ifstream(path)).at("traceEvents");
  std::filesystem::remove(path);
  REQUIRE(events.size() > 1);
  const nlohmann::json& outer = events.back();
  CHECK(outer.at("name").get<std::string>() == "softmax");
  CHECK(outer.at("args").at("inputs").get<std::string>() == "float32 [2, 3]");
  const auto end_of = [](const nlohmann::json& event) {
    return event.at("ts").get<double>() + event.at("dur").get<double>();
  };
  for (const nlohmann::json& event : events) {
    CHECK(event.at("ph").get<std::string>() == "X");
    CHECK(event.at("ts").get<double>() >= outer.at("ts").get<double>());
    CHECK(end_of(event) <= end_of(outer));
  }
  // No time is counted for both an op and the ops that it runs.
  CHECK(in_ops * 1e6 <= outer.at("dur").get<double>());
}

TEST_CASE("a trace that cannot be written is an error at the start, and leaves no profiler") {
  check_throws<td::Error>([] { const td::Profiler profiler({.trace = "/no/such/folder/t.json"}); },
                          {"Profiler", "/no/such/folder/t.json"});
  CHECK(td::detail::current_interpreter() == nullptr);
}
