#include "outline.hpp"

#include <array>
#include <cstdint>
#include <cstdio>
#include <iostream>
#include <sstream>

#include <tendril/core.hpp>

namespace tendril::detail::repl {
namespace {

constexpr std::size_t kMaxDepth = 24;
constexpr std::size_t kMaxChildren = 40;
constexpr std::size_t kFirstChildren = 10;
constexpr std::size_t kLastChildren = 3;
constexpr std::int64_t kMaxElementsInTree = 24;
constexpr std::int64_t kEdgeElements = 3;
constexpr std::size_t kMaxTensorLines = 60;
constexpr std::size_t kEdgeLines = 12;

/// The element at a row-major position. Flattening could copy a huge view.
Tensor element_at(Tensor tensor, std::int64_t position) {
  while (tensor.ndim() > 0) {
    const std::int64_t stride = tensor.size() / tensor.shape()[0];
    tensor = tensor[position / stride];
    position %= stride;
  }
  return tensor;
}

/// The first and last few elements, on one line.
std::string edges_of(const Tensor& tensor) {
  std::vector<Tensor> elements;
  elements.reserve(2 * kEdgeElements);
  for (std::int64_t i = 0; i < 2 * kEdgeElements; ++i) {
    elements.push_back(
        element_at(tensor, i < kEdgeElements ? i : tensor.size() - 2 * kEdgeElements + i));
  }
  const std::string listed = to_string(stack(elements, 0));
  std::istringstream words(listed.substr(1, listed.size() - 2));
  std::string text;
  std::string word;
  for (std::int64_t i = 0; words >> word; ++i) {
    text += (i == 0 ? "" : i == kEdgeElements ? " ... " : " ") + word;
  }
  return text;
}

/// Printing abridges long axes, which still leaves too many lines if there are many axes.
std::vector<std::string> lines_of(const Tensor& tensor) {
  std::istringstream text(to_string(tensor));
  std::vector<std::string> lines;
  for (std::string line; std::getline(text, line);) {
    lines.push_back(line);
  }
  if (lines.size() > kMaxTensorLines) {
    lines.erase(lines.begin() + kEdgeLines + 1, lines.end() - kEdgeLines);
    lines[kEdgeLines] = " ...";
  }
  return lines;
}

}  // namespace

bool is_abridged(std::size_t index, std::size_t count) {
  return count > kMaxChildren && index >= kFirstChildren && index < count - kLastChildren;
}

void Outline::write(std::string_view words) {
  text_.append(text_.empty() ? "" : " ").append(words);
}

void Outline::write_tensor(const Tensor& tensor) {
  if (!tensor.defined()) {
    write("undefined tensor");
    return;
  }
  write(to_string(tensor.dtype()));
  write(to_string(tensor.shape()));
  if (tensor.device() != cpu) {
    write("on " + to_string(tensor.device()));
  }
  const bool in_tree = !path_.empty();
  const std::vector<std::string> lines = in_tree && tensor.size() > kMaxElementsInTree
                                             ? std::vector{edges_of(tensor)}
                                             : lines_of(tensor);
  if (lines.size() == 1) {
    write("= " + lines[0]);
    return;
  }
  for (const std::string& line : lines) {
    start_line(in_tree && !line.empty() ? path_.size() + 1 : 0);
    text_ += line;
  }
}

void Outline::write_quoted(std::string_view text, char quote) {
  if (text_.empty() && text.size() > 1 && text.find('\n') < text.size() - 1) {
    write(text.ends_with('\n') ? text.substr(0, text.size() - 1) : text);
    return;
  }
  std::string literal(1, quote);
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    if (c == quote || c == '\\') {
      literal += {'\\', c};
    } else if (c == '\n' || c == '\t') {
      literal += c == '\n' ? "\\n" : "\\t";
    } else if (code < 0x20 || code == 0x7f || (code > 0x7f && text.size() == 1)) {
      std::array<char, 5> escape{};
      std::snprintf(escape.data(), escape.size(), "\\%03o", code);
      literal += escape.data();
    } else {
      literal += c;
    }
  }
  write(literal + quote);
}

bool Outline::enter(std::string_view label) {
  start_line(path_.size() + 1);
  text_.append(label).append(":");
  if (path_.size() == kMaxDepth) {
    write("...");
    return false;
  }
  path_.emplace_back(label);
  return true;
}

void Outline::leave() { path_.pop_back(); }

bool Outline::omits(std::size_t index, std::size_t count) {
  if (!is_abridged(index, count)) {
    return false;
  }
  if (index == kFirstChildren) {
    start_line(path_.size() + 1);
    text_ += "... " + std::to_string(count - kFirstChildren - kLastChildren) + " more";
  }
  return true;
}

bool Outline::repeats(const void* address, const void* type) {
  if (address == nullptr) {
    return false;
  }
  std::string path;
  for (const std::string& step : path_) {
    path.append(path.empty() ? "" : ".").append(step);
  }
  const auto [first, is_new] = first_paths_.try_emplace({address, type}, path);
  if (!is_new) {
    write("same as " + (first->second.empty() ? "the root" : first->second));
  }
  return !is_new;
}

void Outline::print() const { std::cout << text_ << '\n'; }

void Outline::start_line(std::size_t depth) { text_.append("\n").append(2 * depth, ' '); }

}  // namespace tendril::detail::repl
