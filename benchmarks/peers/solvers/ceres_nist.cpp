// NIST's problems in Ceres, with automatic derivatives. One block holds all the residuals, which is
// faster than a block for each, and building the problem is not timed.

#include <iostream>

#include <ceres/ceres.h>

#include "nist_problems.hpp"
#include "timing.hpp"

template <class Residual>
struct Residuals {
  template <class Number>
  bool operator()(const Number* b, Number* out) const {
    for (std::size_t i = 0; i < data.y.size(); ++i) {
      out[i] = residual(b, data.y[i], data.x[i], data.z[i]);
    }
    return true;
  }

  const Dataset& data;
  Residual residual;
};

int main(int, char** argv) {
  FLAGS_minloglevel = google::GLOG_FATAL;
  for_each_problem([&]<int kSize>(const std::string& name, auto residual) {
    const Dataset data = read_dataset(std::filesystem::path(argv[1]) / (name + ".dat"));
    std::vector<double> b(kSize);
    using Functor = Residuals<decltype(residual)>;
    ceres::Problem problem;
    problem.AddResidualBlock(new ceres::AutoDiffCostFunction<Functor, ceres::DYNAMIC, kSize>(
                                 new Functor{data, residual}, static_cast<int>(data.y.size())),
                             nullptr, b.data());
    for (const std::vector<double>& start : data.starts) {
      const auto prepare = [&](double tolerance) {
        ceres::Solver::Options options;
        options.linear_solver_type = ceres::DENSE_QR;
        options.logging_type = ceres::SILENT;
        options.max_num_iterations = 10'000;
        options.parameter_tolerance = tolerance;
        options.function_tolerance = options.gradient_tolerance = tolerance * tolerance;
        return [&, options] {
          std::ranges::copy(start, b.begin());
          ceres::Solver::Summary summary;
          ceres::Solve(options, &problem, &summary);
          return b;
        };
      };
      std::cout << name << ' ' << time_at_accuracy(prepare, std::identity(), data.certified, 0.02)
                << '\n';
    }
  });
}
