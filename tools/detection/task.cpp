#include "tools/detection/task.h"

#include <ranges>

#include "data/formats/format.h"
#include "engine/io/console.h"
#include "tools/detection/initial_weights.h"
#include "tools/detection/model_file.h"
#include "tools/detection/review.h"
#include "tools/detection/run_images.h"

namespace cairn {
namespace {

// A run keeps the range that it began with. One that release 0.2.0 began has none.
PixelRange range_of_run(const PixelRange& given, const Dataset& train, const RunFolder& folder) {
  if (given.is_chosen()) return given;
  if (!folder.path.empty() && folder.has_begun()) return load_config(folder.config()).input.range;
  return measure_range(train.images | std::views::transform(&ImageRecord::path) | std::ranges::to<std::vector>());
}

}  // namespace

DetectionTask::DetectionTask(Config given, const TaskContext& context, const RunFolder& folder)
    : config(std::move(given)), data(data_of_run(folder, config.data)) {
  resolve_for_device(config, context.device, context.micro_batch_size);
  load_datasets(context.left_out);
  config.input.range = range_of_run(config.input.range, train, folder);
  resolve_heads(config, train);
  loader.emplace(train, config.input,
                 with_heads({.seed = config.seed,
                             .batch = config.solver.batch,
                             .micro_batch_size = context.micro_batch_size,
                             .skip_empty = config.data.skip_empty},
                            config));
  resolve_for_data(config, train.classes, loader->usable_images());

  std::size_t objects = 0;
  for (const ImageRecord& image : train.images) objects += image.objects.size();
  const std::size_t classes = train.classes.size();
  spec = {.iterations = *config.solver.iterations,
          .optimizer = std::make_unique<Solver>(config.solver),
          .config = to_yaml(config),
          .model_metadata = model_metadata(config),
          .data = {config.data.root, train.images.size() + (val ? val->images.size() : 0), fingerprint(train),
                   fmt::format("{} images and {} objects", train.images.size(), objects),
                   fmt::format("{} images of {} class{}", loader->usable_images(), classes, classes == 1 ? "" : "es")}};
  if (val) plan_validation();
}

void DetectionTask::load_datasets(const Damages& left_out) {
  for (std::vector<Source>* sources : {&data.train, &data.val}) {
    for (Source& source : *sources) {
      for (const DamagedItem& damage : left_out)
        source.remembered[(data.root / damage.name).lexically_normal()] = {damage.width, damage.height};
    }
  }
  Data loaded = load_data(data);
  train = std::move(loaded.train);
  val = std::move(loaded.val);
}

void DetectionTask::plan_validation() {
  spec.validate = config.validate;
  add_inference();
  score_model(*val, {}, config);  // refuses labels that a head cannot be scored on, before any training
  if (with_heads({}, config).masks && !val->has_masks) return;
  InputOptions plain = config.input;
  plain.short_side = {plain.test_short_side};
  plain.flip = 0;
  plain.augment = {};
  val_loader.emplace(*val, plain, with_heads({}, config));
  spec.other_graphs.push_back(losses = plan_losses(config, val_loader->limits()));
}

Blueprint DetectionTask::plan_step(int micro_batch_size) const {
  Config divided = config;
  divided.solver.accumulate = config.solver.batch / micro_batch_size;
  return plan_training(divided, loader->limits());
}

void DetectionTask::initialize(Weights& weights) const {
  require_sound_labels(*this);
  set_initial_weights(weights, config);
}

std::optional<Image> DetectionTask::read(const ImageRecord& record, const ReadItem& read_item) const {
  std::optional<Image> image;
  read_item({record.path, record.size.width, record.size.height}, [&] { image = read_image(record, config.input); });
  return image;
}

MicroBatch DetectionTask::load(int iteration, int micro_batch, const ReadItem& read_item) const {
  const auto batch = std::make_shared<const Batch>(
      loader->load(iteration - 1, micro_batch, [&](const ImageRecord& record) { return read(record, read_item); }));
  return {.shape = shape_of(*batch),
          .items = image_paths(train, batch->images),
          .write = [=, this](Program& program) { write_batch(program, config, *batch, config.seed, iteration - 1); },
          .counters = {{"pixels", std::ssize(batch->pixels) / 3}}};
}

std::vector<std::string> DetectionTask::items(int iteration, int micro_batch) const {
  return image_paths(train, loader->images(iteration - 1, micro_batch));
}

std::vector<Difference> DetectionTask::changes_since(const std::string& earlier, const fs::path& file) const {
  return differences(parse_config(earlier, file), config);
}

std::vector<std::string> DetectionTask::warnings() const { return review_lines(*this, review(*this), 10); }

// Without "loss_", and with the stages of a cascade as one.
std::string DetectionTask::loss_label(const std::string& loss) const { return loss.substr(5, loss.find("_stage") - 5); }

Job detection_job(const Config& config, const RunFolder& folder, Purpose purpose) {
  return {
      .make_task = [=](const TaskContext& context) { return std::make_unique<DetectionTask>(config, context, folder); },
      .options = {config.device, config.solver.batch, config.solver.accumulate, config.checkpoint, config.watchdog},
      .wording = {.items = "images",
                  .resume = "cairn resume " + shell_path(folder.path),
                  .replay = fmt::format("cairn replay {} --iteration", shell_path(folder.path)),
                  .warm_start = "model.weights",
                  .sizes = "input.short_side, input.max_side or model.backbone.depth"},
      .folder = folder,
      .purpose = purpose};
}

std::vector<std::string> image_paths(const Dataset& dataset, const std::vector<int>& images) {
  std::vector<std::string> paths(images.size());
  std::ranges::transform(images, paths.begin(), [&](int image) { return dataset.images[image].path.string(); });
  return paths;
}

}  // namespace cairn
