#pragma once

#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include <absl/container/inlined_vector.h>

#include <tendril/backend/primitive.hpp>

#include "scalar/cuda_printer.hpp"
#include "scalar/elementwise.hpp"

// Note [Lowering]
// A primitive's `lower` rule adds nodes to a Graph. A node is a tensor that says how to compute its
// element at any index from elements of its operands. So a node can be computed wherever it is
// read, or once into memory, and either gives the same result. Three passes then make scalar code:
//
// 1. `classify_axes` decides for each axis whether a loop runs over it, or it is unrolled.
// 2. `place_nodes` decides which nodes are computed into memory, and in which nests of loops.
// 3. `emit` writes those nests.

namespace tendril::detail::lowering {

using scalar::kNone;
using scalar::Ref;
using scalar::Refs;

class Evaluator;
struct Block;
struct Control;
struct Node;

using Nodes = std::vector<Node*>;

/// Thrown by whatever cannot be lowered.
struct Unsupported : std::exception {};

/// What the kernel of an op computes at once, for estimates of its time.
#ifdef __aarch64__
inline constexpr double kOpVectorBytes = 16;
#else
inline constexpr double kOpVectorBytes = 32;
#endif

/// The position `variable * scale + offset` along an axis.
struct Coordinate {
  bool is_constant() const { return variable == kNone; }
  Coordinate moved(std::int64_t start, std::int64_t step = 1) const {
    return {start + offset * step, variable, scale * step};
  }

  std::int64_t offset = 0;
  Ref variable = kNone;
  std::int64_t scale = 0;
};

using Index = absl::InlinedVector<Coordinate, 4>;

/// How the coordinate along one axis of an operand follows from the reader's index.
struct Link {
  enum class Kind : std::uint8_t {
    mapped,   ///< It is a linear function of the reader's `axes`. Without any it is a constant.
    merged,   ///< Those axes count through this one and its neighbours together.
    same,     ///< It is that of the reader's axis `axis`.
    reduced,  ///< It takes every value, together with the other links that have this `axis`.
    dynamic,  ///< It is known only at run time.
    example,  ///< It is the example of an enclosing `each_example`.
  };

  static Link same_as(std::size_t axis) { return {Kind::same, axis, std::uint64_t{1} << axis}; }

  Kind kind = Kind::mapped;
  std::size_t axis = 0;
  std::uint64_t axes = 0;
};

using Links = absl::InlinedVector<Link, 4>;

struct Read {
  Node* node;
  Links links;
};

using Element = std::function<Ref(Evaluator& in, const Node& self, const Index& index)>;

/// Some elements of a tensor, which are read or written.
struct Selection {
  Shape shape;
  /// The tensor.
  Read whole;
  /// The other nodes that `locate` reads.
  std::vector<Read> indices{};
  std::function<Index(Evaluator& in, const Index& index)> locate{};
  /// The axes of `shape` along which an element may come twice.
  std::uint64_t repeating = 0;
};

/// How a node is its first operand with a selection written. `part` has the values.
struct Update {
  Selection selection;
  Node* part;
  /// The formula that combines the old element with the value, unless that replaces it.
  std::optional<std::size_t> combine;
};

struct Node {
  enum class Kind : std::uint8_t {
    source,  ///< An input or a constant, in dense memory.
    view,    ///< It costs nothing to compute.
    computed,
    update,
    given,    ///< A carry or a result, which its Control provides.
    control,  ///< Where a Control runs.
  };

  std::int64_t size() const;

  Shape shape{};
  DType dtype = bool_;
  Kind kind = Kind::computed;
  std::vector<Read> reads{};
  Element element{};
  /// For each element, where an addition is 1.
  double cost = 1;
  /// Whether it is an elementwise function of many instructions, such as exp.
  bool is_costly = false;
  /// Whether it may fail, so that all its elements must be computed.
  bool has_check = false;
  /// Whether it must not be moved out of its block.
  bool stays = false;
  /// Whether it joins so many pieces that its readers should not get a loop for each.
  bool has_many_pieces = false;
  /// Whether its elements come from no other node.
  bool is_generated = false;
  /// The axis whose coordinate each element is, if there is one.
  std::optional<std::size_t> counts_along{};
  /// The elements, if they never change.
  const std::byte* known = nullptr;
  scalar::Buffer buffer{};
  const Update* update = nullptr;
  const Control* control = nullptr;

  // The Graph sets these.
  std::size_t number = 0;
  /// The number of its first axis among those of all nodes.
  std::size_t first_axis = 0;
  const Block* block = nullptr;
};

struct Block {
  Block* parent = nullptr;
  const Control* control = nullptr;
  int depth = 0;
  Nodes nodes{};
  Nodes outputs{};
};

struct Control {
  enum class Kind : std::uint8_t {
    scan,      ///< The body gives the next carry, and then what is stacked.
    repeat,    ///< The same without stacks, while the first carry is true.
    choice,    ///< The only input chooses a body.
    examples,  ///< The body gives each example of the results.
  };

  Kind kind;
  std::int64_t length = 0;
  bool reverse = false;
  /// The first carry, the selector or the batches.
  Nodes inputs{};
  Nodes carries{};
  std::vector<const Block*> bodies{};
  Nodes results{};
  /// The nodes in its bodies have the numbers from the first up to the last.
  std::size_t first_node = 0;
  std::size_t last_node = 0;
};

/// What is known of an axis, apart from its links.
enum class Hint : std::uint8_t {
  grouped,   ///< Its elements are best computed together, if it is short.
  indexed,   ///< Its elements are used one by one.
  unrolled,  ///< Its coordinates must be constants.
};

/// The longest axes that those hints unroll.
inline constexpr std::int64_t kLongestGrouped = 16;
inline constexpr std::int64_t kLongestIndexed = 64;

/// Throws what the kernel would. The subject is what the check was given.
using Failure = std::function<void(std::int64_t subject)>;

class Graph {
 public:
  /// All its tensors are on `device`, which is the CPU or a GPU.
  explicit Graph(Device device = {}) : device_(device), open_(&blocks_.emplace_back()) {}
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  Device device() const { return device_; }

  /// Whether its nodes may have this dtype.
  bool takes(DType dtype) const {
    return scalar::has_type(dtype) || (device_ != tendril::cpu && scalar::is_half(dtype));
  }

  /// It goes into the outermost block that has all its operands. Throws Unsupported for its dtype.
  Node* add(Node node);

  Node* input(const backend::Spec& spec);
  Node* constant(const Tensor& array);
  Node* filled(const backend::Spec& spec, const std::byte* element);
  void set_outputs(const Nodes& outputs);

  /// A node with the same elements, which is not a view.
  Node* copy_of(Node* node, bool stays = false);

  /// The node that `update` describes.
  Node* add_update(Update update);

  void hint(const Node* node, std::size_t axis, Hint hint);
  std::int64_t add_failure(Failure failure);

  /// The failure of an index out of range, which a GPU may report at its next wait.
  std::int64_t add_index_failure(std::string_view op, std::int64_t size);

  /// Notes the time that the same work takes op by op, where an addition of vectors takes 1.
  void charge(double time) { time_by_ops_ += runs_ * time; }

  /// Notes an op that a GPU would have to launch.
  void charge_launch() { launches_by_ops_ += runs_; }

  using Body = absl::FunctionRef<Nodes(const Nodes& given)>;

  /// The body takes the carry and a slice of each of `xs`. Without a length the loop repeats.
  Nodes loop(std::optional<std::int64_t> length, bool reverse, const Nodes& carry, const Nodes& xs,
             Body body);

  Nodes choice(Node* selector, std::size_t count, absl::FunctionRef<Nodes(std::size_t)> branch);

  /// The body takes one example of each of `batches`, and the results have the batch first.
  Nodes each_example(std::int64_t size, const Nodes& batches, Body body);

  /// Two axes that are one.
  struct Tie {
    std::size_t first;
    std::size_t second;
  };

  const std::deque<Node>& nodes() const { return nodes_; }
  const std::deque<Control>& controls() const { return controls_; }
  const Block& top() const { return blocks_.front(); }
  std::size_t axis_count() const { return axis_count_; }
  const std::vector<Tie>& ties() const { return ties_; }
  const std::vector<std::pair<std::size_t, Hint>>& hints() const { return hints_; }
  const std::vector<Failure>& failures() const { return failures_; }
  /// Empty unless every failure is that of an index.
  std::span<const scalar::IndexCheck> index_checks() const {
    return std::span(index_checks_)
        .first(index_checks_.size() == failures_.size() ? failures_.size() : 0);
  }
  /// What the sources point into. The buffer of a constant has its position here.
  const std::vector<Tensor>& arrays() const { return arrays_; }
  double time_by_ops() const { return time_by_ops_; }
  double launches_by_ops() const { return launches_by_ops_; }

 private:
  /// Ties each axis of `part` to one of the last of `whole`.
  void tie(const Node* part, const Node* whole);
  Node* given_like(const Node* like, std::optional<std::int64_t> leading = std::nullopt);
  Node* slice_at(const Control& control, Node* whole, Link::Kind kind);
  Control& begin(Control::Kind kind, const Nodes& inputs);
  const Nodes& add_body(Control& control, double runs, absl::FunctionRef<Nodes()> body);
  void end(Control& control);

  Device device_;
  std::deque<Node> nodes_;
  std::deque<Block> blocks_;
  std::deque<Control> controls_;
  std::deque<Update> updates_;
  Block* open_;
  std::size_t axis_count_ = 0;
  std::int64_t input_count_ = 0;
  std::vector<Tie> ties_;
  std::vector<std::pair<std::size_t, Hint>> hints_;
  std::vector<Failure> failures_;
  std::vector<scalar::IndexCheck> index_checks_;
  std::vector<Tensor> arrays_;
  /// How often the open block runs.
  double runs_ = 1;
  double time_by_ops_ = 0;
  double launches_by_ops_ = 0;
};

/// The links of an operand that broadcasts to a reader of `rank` axes, and its index there.
Read broadcast_read(Node* operand, std::size_t rank);
Index broadcast_index(const Node& operand, const Index& index);

/// The node that is `function` of one element of each operand, which broadcast to `spec`.
using Combination = std::function<Ref(scalar::Builder& code, std::span<const Ref> elements)>;
Node combination(const backend::Spec& spec, std::span<Node* const> operands, Combination function);

}  // namespace tendril::detail::lowering
