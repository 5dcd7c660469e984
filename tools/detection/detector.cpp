#include "tools/detection/detector.h"

#include <cmath>
#include <deque>
#include <future>
#include <ranges>

#include <fmt/format.h>

#include "engine/io/prefetcher.h"

namespace cairn {
namespace {

using Heads = std::vector<Polymorphic<Head>>;

// One image's results as the device gives them.
struct Findings {
  std::vector<float> boxes;
  std::vector<float> scores;
  std::vector<std::int32_t> labels;
  std::vector<std::vector<std::vector<float>>> outputs;  // by head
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

Findings read_findings(Program& program, const Heads& heads, const fs::path& image) {
  if (const auto fault = program.store().fault()) attribute(program, *fault, image);
  const Graph& graph = program.graph();
  Findings findings{read_finite(program, graph.port("boxes"), image), read_finite(program, graph.port("scores"), image),
                    program.read<std::int32_t>("labels")};
  for (const auto& head : heads) {
    auto& outputs = findings.outputs.emplace_back();
    for (int index = 0; graph.ports.contains(output_name(*head, index)); ++index) {
      outputs.push_back(read_finite(program, graph.port(output_name(*head, index)), image));
    }
  }
  return findings;
}

std::vector<Detection> to_detections(const Findings& findings, const Heads& heads, const TestImage& image, int index) {
  std::vector<Detection> detections;
  const std::array scale{image.original.width / double{image.batch.sizes[0]},
                         image.original.height / double{image.batch.sizes[1]}};
  for (std::size_t row = 0; row < findings.scores.size(); ++row) {
    const float* corners = &findings.boxes[4 * row];
    const Rect resized{corners[0], corners[1], corners[2], corners[3]};
    const Rect box = image.to_original(resized);
    if (box.empty()) continue;
    detections.push_back({index, findings.labels[row], findings.scores[row], box});
    for (const auto& [head, outputs] : std::views::zip(heads, findings.outputs)) {
      HeadOutputs of_row{{}, resized, scale, image.original};
      for (const std::span<const float> values : outputs) {
        const std::size_t row_size = values.size() / findings.scores.size();
        of_row.rows.push_back(values.subspan(row * row_size, row_size));
      }
      head->decode(of_row, detections.back());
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
    : input_(config.input), heads_(config.heads()), threads_(threads), programs_(std::move(blueprint), store) {}

std::vector<Detection> Detector::detect(std::span<const fs::path> images, const OnImage& on_image) {
  std::vector<Detection> all;
  detect_each(images, {.found = [&](int image, std::vector<Detection> detections) {
                if (on_image) on_image(image, detections);
                all.append_range(std::views::as_rvalue(detections));
              }});
  return all;
}

void Detector::detect_each(std::span<const fs::path> images, const Listener& listener, std::span<const Page> pages) {
  Prefetcher<TestImage> loaded(std::ssize(images), threads_, [&](std::int64_t index) {
    return load_test_image(images[index], input_, pages.empty() ? Page{} : pages[index]);
  });
  std::deque<std::pair<int, std::future<std::vector<Detection>>>> decoding;
  const auto collect_down_to = [&](int pending) {
    for (; std::ssize(decoding) > pending; decoding.pop_front()) {
      listener.found(decoding.front().first, decoding.front().second.get());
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
      decoding.emplace_back(index, std::async(heads_.empty() ? std::launch::deferred : std::launch::async,
                                              to_detections, read_findings(run_on(image.batch), heads_, images[index]),
                                              std::cref(heads_), std::move(image), index));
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
  return to_detections(read_findings(run_on(prepared.batch), heads_, "(in memory)"), heads_, prepared, 0);
}

Program& Detector::run_on(const Batch& batch) {
  Program& program = programs_.at(shape_of(batch));
  program.write("pixels", batch.pixels);
  program.write("sizes", batch.sizes);
  run(program);
  return program;
}

}  // namespace cairn
