#include "engine/cuda/cudnn.h"

#include <algorithm>

#include "engine/cuda/cudnn_descriptor.h"
#include "engine/io/error.h"

namespace cairn {
namespace {

// The names by which a plan knows its tensors. The last three are virtual: they never reach memory.
enum class Role : std::int64_t { x = 1, w, y, bias, addend, convolved, summed, biased };

// Each pass has its own names for the same attributes.
struct PassNames {
  const char* text;
  cudnnBackendDescriptorType_t operation;
  cudnnBackendAttributeName_t x, w, y, convolution, alpha, beta;
};

constexpr std::array<PassNames, 3> kPassNames{{
    {"forward pass", CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    {"data gradient", CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    {"weight gradient", CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
}};

const PassNames& names_of(Convolution::Pass pass) { return kPassNames.at(static_cast<std::size_t>(pass)); }

// Describes convolution -> addend -> bias -> ReLU, the one order for which cuDNN has precompiled engines.
class OperationList {
 public:
  OperationList(const Convolution& convolution, CudnnPlan& plan) : c_(convolution), parts_(plan.parts) {
    void* result = output(plan.adds_bias ? Role::convolved : Role::y);
    convolve(result);
    if (plan.adds_addend) result = add(result, output(Role::addend), output(Role::summed));
    if (!plan.adds_bias) return;
    result =
        add(result, tensor(Role::bias, 1, 1, 1, c_.out_channels), output(plan.applies_relu ? Role::biased : Role::y));
    if (plan.applies_relu) rectify(result, output(Role::y));
  }

  const std::vector<cudnnBackendDescriptor_t>& operations() const { return operations_; }

 private:
  void* keep(DescriptorBuilder& builder) { return parts_.emplace_back(builder.finish()).get(); }

  // cuDNN lists the axes as N, C, H, W whatever the layout.
  void* tensor(Role role, Index n, Index h, Index w, Index c) {
    const bool is_virtual = role >= Role::convolved;
    const bool is_bf16 = c_.dtype == DType::bf16 && !is_virtual;
    return keep(
        DescriptorBuilder(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
            .integers(CUDNN_ATTR_TENSOR_UNIQUE_ID, {static_cast<std::int64_t>(role)})
            .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, is_bf16 ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_FLOAT)
            .integers(CUDNN_ATTR_TENSOR_DIMENSIONS, {n, c, h, w})
            .integers(CUDNN_ATTR_TENSOR_STRIDES, {h * w * c, 1, w * c, c})
            .integers(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {Queue::kTensorAlignment})
            .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual));
  }
  void* output(Role role) { return tensor(role, c_.batch, c_.out_height(), c_.out_width(), c_.out_channels); }

  void convolve(void* y) {
    const Index pad = c_.padding();
    void* geometry =
        keep(DescriptorBuilder(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
                 .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
                 .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
                 .integers(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {2})
                 .integers(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, {pad, pad})
                 .integers(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, {pad, pad})
                 .integers(CUDNN_ATTR_CONVOLUTION_DILATIONS, {1, 1})
                 .integers(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, {c_.stride, c_.stride}));
    const PassNames& names = names_of(c_.pass);
    operations_.push_back(
        keep(DescriptorBuilder(names.operation)
                 .link(names.x, tensor(Role::x, c_.batch, c_.height, c_.width, c_.in_channels))
                 .link(names.w, tensor(Role::w, c_.out_channels, c_.kernel_size, c_.kernel_size, c_.in_channels))
                 .link(names.y, y)
                 .link(names.convolution, geometry)
                 .real(names.alpha, 1)
                 .real(names.beta, 0)));
  }

  void* add(void* a, void* b, void* sum) {
    void* addition = keep(DescriptorBuilder(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
                              .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, CUDNN_POINTWISE_ADD)
                              .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT));
    operations_.push_back(keep(DescriptorBuilder(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
                                   .link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, addition)
                                   .link(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, a)
                                   .link(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, b)
                                   .link(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, sum)
                                   .real(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1)
                                   .real(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1)));
    return sum;
  }

  void rectify(void* x, void* y) {
    void* relu = keep(DescriptorBuilder(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
                          .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, CUDNN_POINTWISE_RELU_FWD)
                          .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
                          .set(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, CUDNN_TYPE_NAN_PROPOGATION, CUDNN_PROPAGATE_NAN));
    operations_.push_back(keep(DescriptorBuilder(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
                                   .link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, relu)
                                   .link(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x)
                                   .link(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y)
                                   .real(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1)));
  }

  const Convolution& c_;
  std::vector<CudnnDescriptor>& parts_;
  std::vector<cudnnBackendDescriptor_t> operations_;
};

// The numerical notes of a configuration's engine, if it is one that may be used.
std::optional<std::bitset<64>> acceptable_notes(const CudnnDescriptor& configuration, DType dtype) {
  const auto engines = read_descriptors(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1);
  const auto behaviour = read_values<int>(engines.at(0), CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                                          CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
  if (std::ranges::contains(behaviour, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION)) return std::nullopt;

  std::bitset<64> notes;
  for (const int note : read_values<int>(engines.at(0), CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                                         CUDNN_NUMERICAL_NOTE_TYPE_COUNT)) {
    notes.set(note);
  }
  const bool tf32 = dtype == DType::f32 && notes[CUDNN_NUMERICAL_NOTE_TENSOR_CORE];
  const bool inexact = tf32 || notes[CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS] ||
                       notes[CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION] || notes[CUDNN_NUMERICAL_NOTE_FFT];
  if (inexact || notes[CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC]) return std::nullopt;
  return notes;
}

Index index_of_engine(const CudnnDescriptor& configuration) {
  const auto engines = read_descriptors(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1);
  return read_values<std::int64_t>(engines.at(0), CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1).at(0);
}

struct EngineCandidate {
  CudnnDescriptor configuration;
  std::bitset<64> notes;
};

std::vector<EngineCandidate> rank_engines(const CudnnDescriptor& heuristics, DType dtype) {
  const std::int64_t offered = count_descriptors(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS);
  std::vector<EngineCandidate> candidates;
  for (CudnnDescriptor& configuration :
       read_descriptors(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, offered)) {
    if (const auto notes = acceptable_notes(configuration, dtype))
      candidates.push_back({std::move(configuration), *notes});
  }
  // The heuristics put scalar engines first even for some large layers.
  std::ranges::stable_partition(
      candidates, [](const EngineCandidate& candidate) { return candidate.notes[CUDNN_NUMERICAL_NOTE_TENSOR_CORE]; });
  return candidates;
}

}  // namespace

CudnnHandle open_cudnn(cudaStream_t stream) {
  CudnnHandle handle;
  CAIRN_CUDNN_CALL(cudnnCreate, std::out_ptr(handle));
  CAIRN_CUDNN_CALL(cudnnSetStream, handle.get(), stream);
  return handle;
}

CudnnPlanner::CudnnPlanner(const std::string& card)
    : card_(DescriptorBuilder(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
                .set_all(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, card + '\0')
                .finish()) {}

std::optional<CudnnPlan> CudnnPlanner::choose(const Convolution& convolution, bool bias, bool addend, bool relu) const {
  CudnnPlan plan{.adds_bias = bias, .adds_addend = addend, .applies_relu = relu};
  const OperationList list(convolution, plan);
  DescriptorBuilder graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.set_all(CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, list.operations());
  if (!card_) graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle_);
  void* operations = plan.parts.emplace_back(graph.try_finish()).get();
  if (operations == nullptr) return std::nullopt;

  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    // The fallback engines are slow: a fast convolution and a separate epilogue are the better choice.
    if (bias && mode == CUDNN_HEUR_MODE_FALLBACK) break;
    DescriptorBuilder query(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    query.link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, operations)
        .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
    if (card_) query.link(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, card_.get());
    CudnnDescriptor heuristics = query.try_finish();
    if (!heuristics) continue;

    for (auto& [configuration, notes] : rank_engines(heuristics, convolution.dtype)) {
      DescriptorBuilder execution(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
      execution.link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration.get());
      card_ ? execution.link(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, card_.get())
            : execution.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle_);
      CudnnDescriptor finished = execution.try_finish();
      if (!finished) continue;
      plan.workspace_bytes =
          read_values<std::int64_t>(finished, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1).at(0);
      if (plan.workspace_bytes > Queue::kWorkspaceBytes) {
        plan.cramped = true;
        continue;
      }
      plan.notes = notes;
      plan.engine = index_of_engine(configuration);
      plan.execution = std::move(finished);
      plan.parts.push_back(std::move(heuristics));
      plan.parts.push_back(std::move(configuration));
      return plan;
    }
  }
  return std::nullopt;
}

std::shared_ptr<const CudnnPlan> CudnnPlanner::plan(const Convolution& convolution) {
  const Convolution& c = convolution;
  const bool bias = c.bias != nullptr;
  const bool addend = bias && c.addend != nullptr;  // no precompiled engine takes an addend alone
  const bool relu = bias && c.relu;
  const std::array<Index, 12> key{static_cast<Index>(c.pass),
                                  static_cast<Index>(c.dtype),
                                  c.batch,
                                  c.height,
                                  c.width,
                                  c.in_channels,
                                  c.out_channels,
                                  c.kernel_size,
                                  c.stride,
                                  bias,
                                  addend,
                                  relu};
  if (const auto found = plans_.find(key); found != plans_.end()) return found->second;

  std::optional<CudnnPlan> chosen = choose(c, bias, addend, relu);
  if (!chosen && relu) chosen = choose(c, bias, addend, false);
  if (!chosen && bias) chosen = choose(c, false, false, false);
  if (!chosen) {
    fail_in_library(
        "cuDNN's planning",
        fmt::format("no deterministic engine within {} MiB for the {} of {} with the weight {}, stride {}",
                    Queue::kWorkspaceBytes >> 20, names_of(c.pass).text,
                    describe(c.dtype, {c.batch, c.height, c.width, c.in_channels}),
                    describe(c.dtype, {c.out_channels, c.kernel_size, c.kernel_size, c.in_channels}), c.stride));
  }
  return plans_[key] = std::make_shared<const CudnnPlan>(std::move(*chosen));
}

std::vector<Convolution> CudnnPlanner::split(const Convolution& convolution) {
  const Convolution& c = convolution;
  if (c.pass == Convolution::Pass::weight_gradient || c.batch == 1 || !plan(c)->cramped) return {c};
  Convolution first = c;
  Convolution second = c;
  first.batch = c.batch / 2;
  second.batch = c.batch - first.batch;
  const Index x_bytes = first.batch * c.height * c.width * c.in_channels * size_of(c.dtype);
  const Index y_bytes = first.batch * c.out_height() * c.out_width() * c.out_channels * size_of(c.dtype);
  if (x_bytes % Queue::kTensorAlignment != 0 || y_bytes % Queue::kTensorAlignment != 0) return {c};
  const auto skip = [](void*& address, Index bytes) {
    if (address != nullptr) address = static_cast<std::byte*>(address) + bytes;
  };
  skip(second.x, x_bytes);
  skip(second.gate, x_bytes);
  skip(second.y, y_bytes);
  skip(second.addend, c.pass == Convolution::Pass::forward ? y_bytes : x_bytes);

  std::vector<Convolution> parts = split(first);
  parts.append_range(split(second));
  return parts;
}

Command CudnnPlanner::bind(std::shared_ptr<const CudnnPlan> plan, const Convolution& convolution,
                           const Queue& queue) const {
  std::vector roles{Role::x, Role::w, Role::y};
  std::vector addresses{convolution.x, convolution.w, convolution.y};
  if (plan->adds_bias) {
    roles.push_back(Role::bias);
    addresses.push_back(convolution.bias);
  }
  if (plan->adds_addend) {
    roles.push_back(Role::addend);
    addresses.push_back(convolution.addend);
  }
  const std::shared_ptr<void> operands =
      DescriptorBuilder(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
          .set_all(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, roles)
          .set_all(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses)
          .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, queue.workspace)
          .finish();
  return [handle = handle_, plan = std::move(plan), operands] {
    CAIRN_CUDNN_CALL(cudnnBackendExecute, handle, plan->execution.get(), operands.get());
  };
}

}  // namespace cairn
