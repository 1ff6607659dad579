#pragma once

#include <functional>
#include <string>

#include <tendril/tensor.hpp>

#include "support/folder.hpp"

namespace tendril::testing {

using Binary = std::function<Tensor(const Tensor&, const Tensor&)>;

std::string contents_of(const std::string& path);

/// A function of two tensors, exported for tensors like these, compiled as strict C99 and loaded.
class Exported {
 public:
  Exported(const Binary& f, const Tensor& a, const Tensor& b);
  Exported(const Exported&) = delete;
  Exported& operator=(const Exported&) = delete;
  ~Exported();

  int call(const void* a, const void* b, void* result) const;
  Tensor operator()(const Tensor& a, const Tensor& b) const;
  std::string source() const;

 private:
  Folder folder_;
  Tensor like_;
  void* library_ = nullptr;
};

}  // namespace tendril::testing
