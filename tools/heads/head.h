#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "data/loader/loader.h"
#include "data/score/score.h"
#include "engine/config/key.h"
#include "engine/config/polymorphic.h"
#include "engine/runtime/program.h"
#include "models/heads/box.h"
#include "models/layers/layers.h"
#include "models/weights/fine_tuning.h"

namespace cairn {

// A head's results for one detection.
struct HeadOutputs {
  std::vector<std::span<const float>> rows;  // of each of its outputs
  Rect box;                                  // in the resized image
  std::array<double, 2> to_original;         // scales x and y from there
  Size image;                                // the original
};

// All that Cairn knows of a head beyond the box head: the network of models/heads, joined to its keys and to the data.
class Head {
 public:
  struct Facts {
    std::string_view name;                   // its key is model.NAME, and its scores are NAME.*
    std::string_view noun;                   // as in "the mask head"
    std::vector<std::string_view> prefixes;  // of its parameters' names
    std::vector<std::string_view> metrics;   // its figures that validate.metric may name
    std::string_view coco_field;             // that tells its annotation files from others, for `cairn init`
  };

  // For `cairn init`.
  struct Advice {
    ConvStack small;           // its size on a CPU
    std::string_view no_flip;  // why images may not be flipped, if so
    bool needs_clipping = false;
  };

  Head(Facts given, ConvStack default_size) : facts(std::move(given)), size(default_size) {}
  virtual ~Head() = default;

  // Below model.NAME, after `convs` and `channels`.
  virtual std::vector<Key> more_keys() { return {}; }

  // Completes its options from the training data, and refuses data or augmentation that it cannot train on.
  virtual void fit(const Dataset& /*train*/, const InputOptions& /*input*/) {}
  virtual void request_labels(LoaderOptions& /*options*/) const {}
  // Declares any inputs of its own in the graph, which write_inputs() then fills.
  virtual std::vector<Loss> losses(const HeadInputs& in, const BatchLimits& limits) const = 0;
  virtual void write_inputs(Program& /*program*/, const Batch& /*batch*/) const {}

  // Each is f32, with a row for each detection.
  virtual std::vector<Tensor> outputs(const HeadInputs& in) const = 0;
  // Several threads call it at once.
  virtual void decode(const HeadOutputs& outputs, Detection& detection) const = 0;
  // Whether a detection holds its results, which `cairn score` then scores without being told of the head.
  virtual bool is_in(const Detection& /*detection*/) const { return false; }
  // Nothing where the data has no ground truth for it.
  virtual std::optional<ScoreSet> score(const Dataset& /*truth*/, std::span<const Detection> /*found*/,
                                        int /*limit*/) const {
    return {};
  }

  // Names its layers that depend on the classes, which are the first vocabulary, or on names of its own.
  virtual void fine_tune(const Head& /*trained*/, std::vector<Vocabulary>& /*vocabularies*/) const {}
  // Nothing where the data does not call for it, and an InputError where its labels cannot be used.
  virtual std::optional<Advice> advise(const Dataset& /*train*/, const Dataset& /*val*/) const { return {}; }
  // The meaning of Detection::keypoints, if it fills them.
  virtual const Skeleton* skeleton() const { return nullptr; }

  Facts facts;
  ConvStack size;
  bool is_used = false;  // its key is not null

 protected:
  [[noreturn]] void reject_missing(const Dataset& train, std::string_view labels) const;
};

// Each head's file defines its own.
template <class Kind>
Polymorphic<Head> make_head();

// One of each, unused and with its default options, in the order of their keys, nodes and losses.
std::vector<Polymorphic<Head>> make_heads();

}  // namespace cairn
