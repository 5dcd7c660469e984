#include "tools/model/detector.h"

#include <cmath>
#include <deque>
#include <future>

#include <fmt/format.h>

#include "data/prefetcher.h"

namespace cairn {
namespace {

// One image's results as the device gives them.
struct Findings {
  std::vector<float> boxes;
  std::vector<float> scores;
  std::vector<std::int32_t> labels;
  std::vector<float> masks;
  int mask_side = 0;
};

[[noreturn]] void attribute(Program& program, const FaultRecord& record, const fs::path& image) {
  const Culprit noticed{report_on(program.graph().nodes.at(record.node)), record.check == Check::finite,
                        describe(record) + ", but not when it was run again"};
  throw InferenceFault(inspect(program).value_or(noticed), record, image);
}

// No kernel reads the results, so none has checked them.
std::vector<float> read_finite(Program& program, const Tensor& tensor, const fs::path& image) {
  std::vector<float> values = program.read(tensor);
  const auto bad = std::ranges::find_if_not(values, [](float value) { return std::isfinite(value); });
  if (bad == values.end()) return values;

  const Graph& graph = program.graph();
  const auto writer = std::ranges::find_if(graph.nodes, [&](const Node& node) {
    return std::ranges::count(node.outputs, graph.resolve(tensor.value), &Tensor::value) != 0;
  });
  const FaultRecord record{.raised = 1,
                           .node = static_cast<std::int32_t>(writer - graph.nodes.begin()),
                           .check = Check::finite,
                           .value = *bad,
                           .element = bad - values.begin()};
  attribute(program, record, image);
}

Findings read_findings(Program& program, const InferencePorts& ports, const fs::path& image) {
  if (const auto fault = program.store().fault()) attribute(program, *fault, image);
  Findings findings{read_finite(program, ports.detections.boxes, image), read_finite(program, ports.scores, image),
                    program.read<std::int32_t>(ports.labels)};
  if (ports.masks) {
    findings.masks = read_finite(program, ports.masks, image);
    findings.mask_side = static_cast<int>(ports.masks[1]);
  }
  return findings;
}

std::vector<Detection> to_detections(const Findings& findings, const TestImage& image, int index) {
  std::vector<Detection> detections;
  const int side = findings.mask_side;
  for (std::size_t row = 0; row < findings.scores.size(); ++row) {
    const float* corners = &findings.boxes[4 * row];
    const Rect box = image.to_original({corners[0], corners[1], corners[2], corners[3]});
    if (box.empty()) continue;
    detections.push_back({index, findings.labels[row], findings.scores[row], box});
    if (side == 0) continue;
    const auto logits = std::span(findings.masks).subspan(row * side * side, side * side);
    detections.back().mask = paste_mask(logits, side, box, image.original);
  }
  return detections;
}

}  // namespace

InferenceFault::InferenceFault(const Culprit& culprit, const FaultRecord& fault, const fs::path& image)
    : std::runtime_error(
          fmt::format("fault in inference\n  node    {} ({}), built at {}\n  inputs  {}\n  found   {}\n  image   {}",
                      culprit.node.name, culprit.node.op, culprit.node.source, fmt::join(culprit.node.inputs, "; "),
                      culprit.finding, image.string())),
      record(fault) {}

Detector::Detector(const Config& config, Blueprint<InferencePorts> blueprint, Store& store, int threads)
    : input_(config.input),
      scoring_{config.model.detections.limit, config.model.mask.has_value()},
      threads_(threads),
      programs_(std::move(blueprint), store) {}

std::vector<Detection> Detector::detect(std::span<const fs::path> images, const OnImage& on_image) {
  Prefetcher<TestImage> loaded(std::ssize(images), threads_,
                               [&](std::int64_t index) { return load_test_image(images[index], input_); });
  std::vector<Detection> all;
  std::deque<std::future<std::vector<Detection>>> pasting;
  int collected = 0;
  const auto collect_down_to = [&](int pending) {
    for (; std::ssize(pasting) > pending; pasting.pop_front(), ++collected) {
      std::vector<Detection> detections = pasting.front().get();
      if (on_image) on_image(collected, detections);
      std::ranges::move(detections, std::back_inserter(all));
    }
  };

  for (int index = 0; index < std::ssize(images); ++index) {
    TestImage image = loaded.next();
    auto& entry = programs_.at({image.batch.width, image.batch.height});
    entry.program.write(entry.ports.images.pixels, image.batch.pixels);
    entry.program.write(entry.ports.images.sizes, image.batch.sizes);
    run(entry.program);
    pasting.push_back(std::async(entry.ports.masks ? std::launch::async : std::launch::deferred, to_detections,
                                 read_findings(entry.program, entry.ports, images[index]), std::move(image), index));
    collect_down_to(threads_);
  }
  collect_down_to(0);
  return all;
}

Evaluation Detector::evaluate(const Dataset& dataset, const OnImage& on_image) {
  std::vector<fs::path> images(dataset.images.size());
  std::ranges::transform(dataset.images, images.begin(), &ImageRecord::path);
  Evaluation evaluation{detect(images, on_image)};
  evaluation.scores = score(dataset, evaluation.detections, scoring_);
  return evaluation;
}

}  // namespace cairn
