#include "tools/detection/detector.h"

#include <cmath>
#include <deque>
#include <future>
#include <ranges>

#include <fmt/format.h>

#include "data/keypoints.h"
#include "data/image/iuv.h"
#include "engine/io/prefetcher.h"
#include "tools/config/heads.h"

namespace cairn {
namespace {

// A head's square of outputs for each detection. It is empty where the model has no such head.
struct HeadMaps {
  std::vector<float> values;
  std::size_t row_size = 0;
  int side = 0;

  explicit operator bool() const { return side > 0; }
  std::span<const float> operator[](std::size_t row) const {
    return std::span(values).subspan(row * row_size, row_size);
  }
};

// One image's results as the device gives them.
struct Findings {
  std::vector<float> boxes;
  std::vector<float> scores;
  std::vector<std::int32_t> labels;
  HeadMaps masks;
  HeadMaps heatmaps;
  std::array<HeadMaps, 4> charts;
};

[[noreturn]] void attribute(Program& program, const FaultRecord& record, const fs::path& image) {
  const Culprit noticed{report_on(program.graph().nodes.at(record.node)), is_non_finite(record),
                        describe(record) + ", but not when it was run again"};
  throw InferenceFault(inspect(program).value_or(noticed), record, image);
}

// No kernel reads the results, so none has checked them.
std::vector<float> read_finite(Program& program, const Tensor& tensor, const fs::path& image) {
  std::vector<float> values = program.read(tensor);
  const auto bad = std::ranges::find_if_not(values, [](float value) { return std::isfinite(value); });
  if (bad == values.end()) return values;

  const FaultRecord record{.raised = 1,
                           .node = program.graph().writer_of(tensor),
                           .check = Check::finite,
                           .value = *bad,
                           .element = bad - values.begin()};
  attribute(program, record, image);
}

Findings read_findings(Program& program, const fs::path& image) {
  if (const auto fault = program.store().fault()) attribute(program, *fault, image);
  const Graph& graph = program.graph();
  Findings findings{read_finite(program, graph.port("boxes"), image), read_finite(program, graph.port("scores"), image),
                    program.read<std::int32_t>("labels")};
  const auto read = [&](const std::string& port) {
    if (!graph.ports.contains(port)) return HeadMaps{};
    const Tensor maps = graph.port(port);
    return HeadMaps{read_finite(program, maps, image), static_cast<std::size_t>(maps.row_size()),
                    static_cast<int>(maps[1])};
  };
  findings.masks = read("masks");
  findings.heatmaps = read("heatmaps");
  findings.charts = {read("body"), read("parts"), read("u"), read("v")};
  return findings;
}

std::vector<Detection> to_detections(const Findings& findings, const TestImage& image, int index) {
  std::vector<Detection> detections;
  const std::array scale{image.original.width / double{image.batch.sizes[0]},
                         image.original.height / double{image.batch.sizes[1]}};
  for (std::size_t row = 0; row < findings.scores.size(); ++row) {
    const float* corners = &findings.boxes[4 * row];
    const Rect resized{corners[0], corners[1], corners[2], corners[3]};
    const Rect box = image.to_original(resized);
    if (box.empty()) continue;
    detections.push_back({index, findings.labels[row], findings.scores[row], box});
    Detection& found = detections.back();
    if (const HeadMaps& maps = findings.masks) found.mask = paste_mask(maps[row], maps.side, box, image.original);
    if (const HeadMaps& maps = findings.heatmaps)
      found.keypoints = find_keypoints(maps[row], maps.side, resized, scale);
    if (const auto& [body, parts, u, v] = findings.charts; body) {
      found.iuv = encode_iuv({body[row], parts[row], u[row], v[row]}, body.side, box);
    }
  }
  return detections;
}

}  // namespace

InferenceFault::InferenceFault(const Culprit& culprit, const FaultRecord& fault, const fs::path& image)
    : std::runtime_error(fmt::format(
          "fault in inference\n  node    {} ({}), built at {}{}{}\n  inputs  {}\n  found   {}\n  image   {}",
          culprit.node.name, culprit.node.op, culprit.node.source,
          culprit.node.attributes.empty() ? "" : "\n  with    ", culprit.node.attributes,
          fmt::join(culprit.node.inputs, "; "), culprit.finding, image.string())),
      record(fault) {}

Detector::Detector(const Config& config, Blueprint blueprint, Store& store, int threads)
    : input_(config.input), threads_(threads), programs_(std::move(blueprint), store) {}

std::vector<Detection> Detector::detect(std::span<const fs::path> images, const OnImage& on_image) {
  std::vector<Detection> all;
  detect_each(images, {.found = [&](int image, std::vector<Detection> detections) {
                if (on_image) on_image(image, detections);
                all.append_range(std::views::as_rvalue(detections));
              }});
  return all;
}

void Detector::detect_each(std::span<const fs::path> images, const Listener& listener) {
  Prefetcher<TestImage> loaded(std::ssize(images), threads_,
                               [&](std::int64_t index) { return load_test_image(images[index], input_); });
  std::deque<std::pair<int, std::future<std::vector<Detection>>>> pasting;
  const auto collect_down_to = [&](int pending) {
    for (; std::ssize(pasting) > pending; pasting.pop_front()) {
      listener.found(pasting.front().first, pasting.front().second.get());
    }
  };

  for (int index = 0; index < std::ssize(images) && !(listener.must_stop && listener.must_stop()); ++index) {
    TestImage image;
    try {
      image = loaded.next();
    } catch (const InputError& error) {
      if (!listener.unreadable) throw;
      collect_down_to(0);
      listener.unreadable(error);
      continue;
    }
    try {
      Findings findings = read_findings(run_on(image.batch), images[index]);
      const bool has_maps = findings.masks || findings.heatmaps || findings.charts[0];
      pasting.emplace_back(index, std::async(has_maps ? std::launch::async : std::launch::deferred, to_detections,
                                             std::move(findings), std::move(image), index));
    } catch (const std::exception&) {
      collect_down_to(0);
      throw;
    }
    collect_down_to(threads_);
  }
  collect_down_to(0);
}

std::vector<Detection> Detector::detect(const Image& image) {
  const TestImage prepared = make_test_image(image, input_);
  return to_detections(read_findings(run_on(prepared.batch), "(in memory)"), prepared, 0);
}

Program& Detector::run_on(const Batch& batch) {
  Program& program = programs_.at(shape_of(batch));
  program.write("pixels", batch.pixels);
  program.write("sizes", batch.sizes);
  run(program);
  return program;
}

}  // namespace cairn
