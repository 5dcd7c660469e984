#pragma once

// A model file holds every parameter under Detectron2's name and in its shape, and describes itself in its metadata.

#include "engine/runtime/weights_file.h"
#include "tools/config/config.h"

namespace cairn {

// What makes a file describe itself. Takes a resolved config.
Metadata model_metadata(const Config& config);

// False for bare tensors.
bool describes_itself(const TensorFile& file);

// The model's own settings and classes, then `settings`. For bare tensors, `settings` must give the classes.
Config read_model_config(const TensorFile& file, const Settings& settings = {});

}  // namespace cairn
