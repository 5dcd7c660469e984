#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/runtime/weights_file.h"

namespace cairn {

// A layer that has outputs for each name of a vocabulary.
struct NamedRows {
  std::string_view layer;   // a part of its parameters' names
  int each = 1;             // rows of one name
  bool background = false;  // has the last row
  int weight_axis = 0;      // in files
};

// The classes, say, of the trained model and of the new one.
struct Vocabulary {
  std::string_view things;
  std::vector<std::string> trained;
  std::vector<std::string> wanted;
  std::vector<NamedRows> layers;
};

// The layers of the box head that depend on the classes. A cascade's regressors do not.
inline const std::vector<NamedRows> kBoxClassRows{{".cls_score.", 1, true}, {".box_predictor.bbox_pred.", 4}};

// Loads a trained detector over weights that have their random values. Names that both models have keep their rows and
// the rest start fresh, which it says on standard error. What starts with one of `skipped` is left out on both sides.
void load_by_name(Weights& weights, const TensorFile& file, const std::vector<Vocabulary>& vocabularies,
                  std::vector<std::string_view> skipped);

}  // namespace cairn
