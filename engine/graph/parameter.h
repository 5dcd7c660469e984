#pragma once

#include <string>
#include <vector>

#include "engine/graph/tensor.h"

namespace cairn {

// How the optimiser treats a parameter. The flat buffers hold them in this order.
enum class Update { decayed, undecayed, frozen };

struct Init {
  enum class Kind { constant, normal, uniform };
  Kind kind = Kind::constant;
  float scale = 0;  // the value, the standard deviation or the bound
};

struct Parameter {
  std::string name;
  Shape shape;  // on the device
  Init init;
  Update update = Update::decayed;
  // Files hold the tensor with its axes in this order, as `file_shape`. Empty for as it is on the device.
  std::vector<int> file_axes;
  Shape file_shape;
};

// The name under which a store holds a parameter's gradient.
inline std::string gradient_name(const std::string& parameter) { return parameter + ".grad"; }

}  // namespace cairn
