#pragma once

// A model file holds every parameter under Detectron2's name and in its shape, and describes itself in its metadata.

#include <functional>
#include <string>
#include <vector>

#include "engine/io/safetensors.h"
#include "engine/runtime/weights.h"
#include "tools/config/config.h"

namespace cairn {

// Takes a resolved config. Equal weights and settings give equal bytes. A weight that is not finite is refused.
void save_model(const fs::path& path, const Weights& weights, const Config& config);

// What makes a file describe itself.
Metadata model_metadata(const Config& config);

// A checkpoint is a model file that also holds the optimiser's state, under names that start with this.
constexpr std::string_view kOptimizerPrefix = "optimizer/";

// False for bare tensors.
bool describes_itself(const TensorFile& file);

// The model's own settings and classes, then `settings`. For bare tensors, `settings` must give the classes.
Config read_model_config(const TensorFile& file, const Settings& settings = {});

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
