#include "models/heads/mask.h"

#include "tools/heads/head.h"

namespace cairn {
namespace {

// Whether most objects have a mask. Some converters give every object its own box as one.
bool has_real_masks(const Dataset& dataset) {
  Index surplus = 0;  // of objects with a mask over those without
  bool all_boxes = true;
  for (const ImageRecord& record : dataset.images) {
    for (const Object& object : record.objects) {
      if (!object.trainable()) continue;
      surplus += object.has_mask() ? 1 : -1;
      const auto* polygons = std::get_if<std::vector<Polygon>>(&object.mask);
      if (all_boxes && object.has_mask())
        all_boxes = polygons && area(*polygons) > 0.999 * bounding_box(*polygons).area();
    }
  }
  return surplus > 0 && !all_boxes;
}

}  // namespace

class MaskHead : public Head {  // NOLINT(*-internal-linkage): the table names it
 public:
  MaskHead() : Head({"mask", "mask", {"roi_heads.mask_head."}, kCocoFigures}, {.convs = 4, .channels = 256}) {}

  void request_labels(LoaderOptions& options) const override { options.masks = true; }

  std::vector<Loss> losses(const HeadInputs& in, const BatchLimits& limits) const override {
    Graph& graph = in.scope.graph();
    const Outlines outlines{graph.input("mask.points", DType::f32, {limits.points, 2}),
                            graph.input("mask.polygon_starts", DType::i32, {limits.polygons + 1}),
                            graph.input("mask.object_starts", DType::i32, {in.truth.labels.size() + 1})};
    return {mask_loss(in, size, outlines)};
  }

  void write_inputs(Program& program, const Batch& batch) const override {
    std::vector<float> points = batch.points;  // padded, so that an inspection sees no stale values
    points.resize(program.graph().port("mask.points").size());
    program.write("mask.points", points);
    program.write("mask.polygon_starts", batch.polygon_starts);
    program.write("mask.object_starts", batch.object_starts);
  }

  std::vector<Tensor> outputs(const HeadInputs& in) const override { return {mask_logits(in, size)}; }

  void decode(const HeadOutputs& outputs, Detection& detection) const override {
    detection.mask = paste_mask(outputs.rows[0], kMaskSide, detection.box, outputs.image);
  }

  bool is_in(const Detection& detection) const override { return detection.mask.has_value(); }

  std::optional<ScoreSet> score(const Dataset& truth, std::span<const Detection> found, int limit) const override {
    if (!truth.has_masks) return {};
    return score_as_coco(truth, found, {.kind = facts.name, .limit = limit, .masks = true});
  }

  void fine_tune(const Head& /*trained*/, std::vector<Vocabulary>& vocabularies) const override {
    vocabularies.front().layers.push_back({".mask_head.predictor."});
  }

  std::optional<Advice> advise(const Dataset& train, const Dataset& /*val*/) const override {
    return has_real_masks(train) ? std::optional(Advice{{2, 64}}) : std::nullopt;
  }
};

template <>
Polymorphic<Head> make_head<MaskHead>() {
  return MaskHead();
}

}  // namespace cairn
