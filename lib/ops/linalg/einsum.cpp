// Einstein summation: the subscripts become labels, then pairs of operands become matmuls.

#include <algorithm>
#include <optional>
#include <tuple>

#include "ops/family.hpp"

namespace tendril {
namespace detail {
namespace {

/// A letter's label is its character code. The axes of the ellipsis follow, its last axis first.
using Labels = Shape;

constexpr std::int64_t kFirstEllipsisLabel = 'z' + 1;
constexpr std::size_t kLabelCount = kFirstEllipsisLabel + kMaxRank;

/// One number for each label.
class PerLabel {
 public:
  explicit PerLabel(std::int64_t value) { values_.fill(value); }

  std::int64_t& operator[](std::int64_t label) { return values_[static_cast<std::size_t>(label)]; }

  std::int64_t operator[](std::int64_t label) const {
    return values_[static_cast<std::size_t>(label)];
  }

 private:
  std::array<std::int64_t, kLabelCount> values_;
};

std::int64_t position_of(const Labels& labels, std::int64_t label) {
  return std::ranges::find(labels, label) - labels.begin();
}

bool has(const Labels& labels, std::int64_t label) {
  return position_of(labels, label) < std::ssize(labels);
}

/// The subscripts of one operand or of the output.
struct Subscripts {
  Labels letters;
  std::optional<std::size_t> ellipsis;  ///< How many letters come before it.

  Labels expanded(std::int64_t ellipsis_rank) const {
    const std::size_t before = ellipsis.value_or(0);
    Labels labels = Sizes(letters).first(before);
    for (std::int64_t axis = ellipsis_rank; axis-- > 0;) {
      labels.push_back(kFirstEllipsisLabel + axis);
    }
    labels.append(Sizes(letters).subspan(before));
    return labels;
  }
};

/// What the subscripts mean for these operands.
class Equation {
 public:
  Equation(std::string_view text, const std::vector<Tensor>& operands) : text_(text) {
    const std::size_t arrow = text.find("->");
    std::string_view rest = text.substr(0, arrow);
    if (const auto count = std::ranges::count(rest, ',') + 1; count != std::ssize(operands)) {
      refuse<ValueError>("there are subscripts for ", count, " operands, but ", operands.size(),
                         " were given");
    }
    for (const Tensor& operand : operands) {
      const std::string_view own = rest.substr(0, rest.find(','));
      rest.remove_prefix(std::min(own.size() + 1, rest.size()));
      add_input(parse(own), checked_sizes("einsum", operand));
    }
    output =
        arrow == std::string_view::npos ? implicit_output() : named_output(text.substr(arrow + 2));
  }

  std::vector<Labels> inputs;
  Labels output;
  PerLabel sizes{1};

 private:
  template <class Exception, class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail<Exception>("einsum: in \"", text_, "\", ", parts...);
  }

  static std::string name_of(std::int64_t label) {
    return label < kFirstEllipsisLabel ? std::string{'\'', static_cast<char>(label), '\''}
                                       : "an axis of the ellipsis";
  }

  Subscripts parse(std::string_view part) const {
    Subscripts parsed;
    for (std::size_t i = 0; i < part.size(); ++i) {
      const char next = part[i];
      if ((next >= 'a' && next <= 'z') || (next >= 'A' && next <= 'Z')) {
        parsed.letters.push_back(static_cast<unsigned char>(next));
      } else if (part.substr(i, 3) == "..." && !parsed.ellipsis) {
        parsed.ellipsis = parsed.letters.size();
        i += 2;
      } else if (next != ' ') {
        refuse<ValueError>("\"", part, R"(" is not letters with at most one "...")");
      }
    }
    return parsed;
  }

  void add_input(const Subscripts& subscripts, Sizes shape) {
    const std::int64_t unnamed = std::ssize(shape) - std::ssize(subscripts.letters);
    if (unnamed < 0 || (unnamed > 0 && !subscripts.ellipsis)) {
      refuse<ShapeError>("operand ", inputs.size(), " has shape ", Shape(shape), " but ",
                         subscripts.letters.size(), " letters; give each axis one, or use \"...\"");
    }
    ellipsis_rank_ = std::max(ellipsis_rank_, unnamed);
    const Labels labels = subscripts.expanded(unnamed);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::int64_t label = labels[axis];
      const std::int64_t size = shape[axis];
      const std::int64_t own = shape[static_cast<std::size_t>(position_of(labels, label))];
      if (size != own || (size != 1 && sizes[label] != 1 && size != sizes[label])) {
        refuse<ShapeError>(name_of(label), " has size ", size, " in operand ", inputs.size(),
                           ", of shape ", Shape(shape), ", but size ",
                           size != own ? own : sizes[label], " before that");
      }
      sizes[label] = size == 1 ? sizes[label] : size;
      ++uses_[label];
    }
    inputs.push_back(labels);
  }

  Labels implicit_output() const {
    Subscripts used_once{{}, 0};
    for (std::int64_t label = 'A'; label <= 'z'; ++label) {
      if (uses_[label] == 1) {
        used_once.letters.push_back(label);
      }
    }
    return used_once.expanded(ellipsis_rank_);
  }

  Labels named_output(std::string_view part) const {
    const Subscripts named = parse(part);
    for (const std::int64_t label : named.letters) {
      if (uses_[label] == 0 || std::ranges::count(named.letters, label) > 1) {
        refuse<ValueError>("the output's ", name_of(label),
                           uses_[label] == 0 ? " is in no operand" : " is repeated");
      }
    }
    if (ellipsis_rank_ > 0 && !named.ellipsis) {
      refuse<ValueError>("the output needs a \"...\" too; to sum those axes, give them letters");
    }
    return named.expanded(ellipsis_rank_);
  }

  std::string_view text_;
  PerLabel uses_{0};
  std::int64_t ellipsis_rank_ = 0;
};

/// An operand or a partial result. No label repeats, and none has size 1.
struct Term {
  Tensor value;
  Labels labels;

  Tensor arranged(const Labels& order) const {
    Shape axes;
    for (const std::int64_t label : order) {
      axes.push_back(position_of(labels, label));
    }
    return transpose(value, axes);
  }
};

/// Dropping the axes of size 1 is all that broadcasting takes: the term does not depend on them.
Term make_term(const Tensor& operand, const Labels& labels) {
  Term term{squeeze(operand), {}};
  std::int64_t remaining = term.value.ndim();
  for (std::size_t axis = 0; axis < labels.size(); ++axis) {
    if (backend::sizes(operand)[axis] == 1) {
      continue;
    }
    const std::int64_t first = position_of(term.labels, labels[axis]);
    if (first == std::ssize(term.labels)) {
      term.labels.push_back(labels[axis]);
    } else {
      term.value = moveaxis(diagonal(term.value, 0, first, -remaining), -1, first);
    }
    --remaining;
  }
  return term;
}

/// The labels of two terms, by their part in a matmul.
struct Roles {
  Labels batch;
  Labels rows;
  Labels inner;
  Labels columns;
};

class Contraction {
 public:
  Contraction(const Equation& equation, const std::vector<Tensor>& operands, DType dtype)
      : equation_(equation) {
    for (std::size_t i = 0; i < operands.size(); ++i) {
      // One matmul reads halves beside float32 as they are.
      const bool stays =
          operands.size() == 2 && dtype == float32 && cpu::is_half(operands[i].dtype());
      terms_.push_back(make_term(stays ? operands[i] : promoted("einsum", operands[i], dtype),
                                 equation.inputs[i]));
      count(terms_.back().labels, 1);
    }
    count(equation.output, 1);
    for (Term& term : terms_) {
      sum_unshared(term);
    }
  }

  Tensor run() {
    while (terms_.size() > 1) {
      const auto [first, second] = cheapest_pair();
      Term merged = contract(terms_[first], terms_[second]);
      count(terms_[first].labels, -1);
      count(terms_[second].labels, -1);
      count(merged.labels, 1);
      terms_[first] = std::move(merged);
      terms_.erase(terms_.begin() + static_cast<std::ptrdiff_t>(second));
    }
    Labels order;
    for (const std::int64_t label : equation_.output) {
      if (equation_.sizes[label] != 1) {
        order.push_back(label);
      }
    }
    return reshape(terms_[0].arranged(order), sizes_of(equation_.output));
  }

 private:
  void count(const Labels& labels, int change) {
    for (const std::int64_t label : labels) {
      holders_[label] += change;
    }
  }

  Shape sizes_of(const Labels& labels) const {
    Shape sizes;
    for (const std::int64_t label : labels) {
      sizes.push_back(equation_.sizes[label]);
    }
    return sizes;
  }

  /// In floating point, since a candidate's size may overflow.
  double volume(const Labels& labels) const {
    double size = 1;
    for (const std::int64_t label : labels) {
      size *= static_cast<double>(equation_.sizes[label]);
    }
    return size;
  }

  void sum_unshared(Term& term) const {
    Labels kept;
    Shape summed;
    for (const std::int64_t label : term.labels) {
      if (holders_[label] > 1) {
        kept.push_back(label);
      } else {
        summed.push_back(position_of(term.labels, label));
      }
    }
    if (!summed.empty()) {
      term = {sum(term.value.astype(working_dtype(term.value.dtype())), summed), kept};
    }
  }

  Roles roles_of(const Term& a, const Term& b) const {
    Roles roles;
    for (const std::int64_t label : a.labels) {
      if (!has(b.labels, label)) {
        roles.rows.push_back(label);
      } else {
        (holders_[label] > 2 ? roles.batch : roles.inner).push_back(label);
      }
    }
    for (const std::int64_t label : b.labels) {
      if (!has(a.labels, label)) {
        roles.columns.push_back(label);
      }
    }
    return roles;
  }

  /// The pair whose product frees the most memory, then takes the least work. Outer products wait
  /// until nothing else is left.
  std::pair<std::size_t, std::size_t> cheapest_pair() const {
    std::pair<std::size_t, std::size_t> best{0, 1};
    std::optional<std::tuple<bool, double, double>> least;
    for (std::size_t i = 0; i < terms_.size() && terms_.size() > 2; ++i) {
      for (std::size_t j = i + 1; j < terms_.size(); ++j) {
        const Roles roles = roles_of(terms_[i], terms_[j]);
        const double size = volume(roles.batch) * volume(roles.rows) * volume(roles.columns);
        const std::tuple cost{roles.batch.empty() && roles.inner.empty(),
                              size - volume(terms_[i].labels) - volume(terms_[j].labels),
                              size * volume(roles.inner)};
        if (!least || cost < *least) {
          least = cost;
          best = {i, j};
        }
      }
    }
    return best;
  }

  Term contract(const Term& a, const Term& b) const {
    const Roles roles = roles_of(a, b);
    const auto as_matrices = [&](const Term& term, const Labels& rows, const Labels& columns) {
      const Shape matrix{product(sizes_of(rows)), product(sizes_of(columns))};
      return reshape(term.arranged(joined({roles.batch, rows, columns})),
                     joined({sizes_of(roles.batch), matrix}));
    };
    const Labels labels = joined({roles.batch, roles.rows, roles.columns});
    const Shape shape = sizes_of(labels);
    checked_size("einsum", shape);
    const Tensor left = as_matrices(a, roles.rows, roles.inner);
    const Tensor right = as_matrices(b, roles.inner, roles.columns);
    return {reshape(roles.inner.empty() ? left * right : matmul(left, right), shape), labels};
  }

  const Equation& equation_;
  std::vector<Term> terms_;
  PerLabel holders_{0};  ///< How many terms have each label, plus one if the output does.
};

}  // namespace
}  // namespace detail

Tensor einsum(std::string_view subscripts, const std::vector<Tensor>& operands) {
  const detail::Equation equation(subscripts, operands);
  DType dtype = operands[0].dtype();
  for (const Tensor& operand : operands) {
    dtype = result_type(dtype, operand.dtype());
  }
  // One matmul accumulates half types in float32 by itself; a chain would round at every step.
  const DType working = operands.size() > 2 ? detail::working_dtype(dtype) : dtype;
  return detail::Contraction(equation, operands, working).run().astype(dtype);
}

}  // namespace tendril
