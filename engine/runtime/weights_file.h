#pragma once

// Weights in a safetensors file: each parameter under its own name, in its shape for files.

#include <functional>
#include <string>
#include <vector>

#include "engine/io/safetensors.h"
#include "engine/runtime/weights.h"

namespace cairn {

// Equal weights and metadata give equal bytes. A weight that is not finite is refused.
void save_weights(const fs::path& path, const Weights& weights, const Metadata& metadata);

// A checkpoint is a model file that also holds the optimiser's state, under names that start with this.
constexpr std::string_view kOptimizerPrefix = "optimizer/";

// A parameter, and the name of the tensor that fills it.
struct Assignment {
  const Parameter* parameter = nullptr;
  std::string tensor;
  // Where the tensor has `tensor_rows` rows of its own along `axis`: the one that fills each of the parameter's, or -1
  // to leave that.
  std::vector<int> rows;
  Index tensor_rows = 0;
  int axis = 0;
};

// Loads all of them or none. Tensors that are missing, misshapen or not finite, and any in the file that are neither
// assigned nor `spare`, are listed in one InputError.
void load_tensors(Weights& weights, const TensorFile& file, const std::vector<Assignment>& assignments,
                  const std::function<bool(const std::string&)>& spare);

// Loads every parameter from the tensor of its own name, in the same way.
void load_weights(Weights& weights, const TensorFile& file);

}  // namespace cairn
