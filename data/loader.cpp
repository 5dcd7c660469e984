#include "data/loader.h"

#include <limits>

#include "data/limits.h"
#include "data/resize.h"
#include "engine/random.h"

namespace cairn {
namespace {

// Resizes, and then mirrors.
struct Augmentation {
  Size from;
  Size to;
  bool flip;

  double map_x(double x) const {
    const double resized = x * (1.0 * to.width / from.width);
    return flip ? to.width - resized : resized;
  }
  double map_y(double y) const { return y * (1.0 * to.height / from.height); }
  Rect map(const Rect& box) const {
    return clip({map_x(flip ? box.x1 : box.x0), map_y(box.y0), map_x(flip ? box.x0 : box.x1), map_y(box.y1)}, to);
  }
};

Augmentation draw_augmentation(Size size, const InputOptions& input, const Random& random) {
  const int short_side = input.short_side[random.below(input.short_side.size(), 0)];
  return {size, resized_size(size, short_side, input.max_side), random.uniform(1) < input.flip};
}

Size enclosing(Size a, Size b) { return {std::max(a.width, b.width), std::max(a.height, b.height)}; }

bool is_used(const Object& object, const LoaderOptions& options) {
  return object.trainable() && (object.has_mask() || !options.masks);
}

template <class Visit>
void for_each_polygon(const Mask& mask, const Visit& visit) {
  if (const auto* rle = std::get_if<Rle>(&mask)) {
    visit(outline(*rle));
  } else {
    std::ranges::for_each(std::get<std::vector<Polygon>>(mask), visit);
  }
}

std::vector<int> images_to_train_on(const Dataset& dataset, const LoaderOptions& options) {
  if (options.masks && !dataset.has_masks) {
    reject("the model has a mask head, but the training data has no masks; set model.mask to null");
  }
  std::vector<int> images;
  const auto used = [&](const Object& object) { return is_used(object, options); };
  for (int i = 0; i < std::ssize(dataset.images); ++i) {
    if (!options.skip_empty || std::ranges::any_of(dataset.images[i].objects, used)) images.push_back(i);
  }
  if (images.empty()) reject("no training image has an object, and data.skip_empty leaves such images out");
  return images;
}

BatchLimits find_limits(const Dataset& dataset, const Sampler& sampler, const InputOptions& input,
                        const LoaderOptions& options) {
  BatchLimits limits;
  const bool parts_mix_shapes = sampler.groups()[1].empty() && options.part_size > 1;
  std::array<Size, 2> largest;  // among wide images and among tall ones
  for (const std::vector<int>& group : sampler.groups()) {
    for (const int image : group) {
      const ImageRecord& record = dataset.images[image];
      if (record.size == Size{}) reject("{}: training needs the folder of images", record.path.string());
      Size& shape = largest[parts_mix_shapes || record.size.is_wide() ? 0 : 1];
      for (const int side : input.short_side) shape = enclosing(shape, resized_size(record.size, side, input.max_side));

      int objects = 0;
      Index polygons = 0;
      Index points = 0;
      for (const Object& object : record.objects) {
        if (!is_used(object, options)) continue;
        ++objects;
        if (!options.masks) continue;
        for_each_polygon(object.mask, [&](const Polygon& polygon) {
          polygons += options.part_size;
          points += options.part_size * std::ssize(polygon);
        });
      }
      if (points > kMaxPointsInPart) {
        reject("{}: {} images with masks like these pass the limit of {} outline points", record.path.string(),
               options.part_size, kMaxPointsInPart);
      }
      limits.objects = std::max(limits.objects, objects);
      limits.polygons = std::max(limits.polygons, static_cast<int>(polygons));
      limits.points = std::max(limits.points, static_cast<int>(points));
    }
  }
  for (const Size shape : largest) {
    if (shape != Size{}) limits.shapes.push_back(padded_size(shape, input.pad_to));
  }
  return limits;
}

// Appends one image's objects, and pads them to `capacity`.
void append_objects(const ImageRecord& record, const Augmentation& augmentation, const LoaderOptions& options,
                    int capacity, Batch& batch) {
  constexpr float kLeastSide = 1e-5F;  // as in Detectron2
  const auto as_float = [](double value) { return static_cast<float>(value); };
  const std::size_t first = batch.labels.size();
  for (const Object& object : record.objects) {
    if (!is_used(object, options)) continue;
    const Rect box = augmentation.map(object.box);
    const std::array corners = {as_float(box.x0), as_float(box.y0), as_float(box.x1), as_float(box.y1)};
    if (std::min(corners[2] - corners[0], corners[3] - corners[1]) <= kLeastSide) continue;
    batch.boxes.insert(batch.boxes.end(), corners.begin(), corners.end());
    batch.labels.push_back(object.label);
    if (!options.masks) continue;
    for_each_polygon(object.mask, [&](const Polygon& polygon) {
      for (const auto [x, y] : polygon) {
        batch.points.insert(batch.points.end(), {as_float(augmentation.map_x(x)), as_float(augmentation.map_y(y))});
      }
      batch.polygon_starts.push_back(static_cast<int>(batch.points.size() / 2));
    });
    batch.object_starts.push_back(static_cast<int>(batch.polygon_starts.size() - 1));
  }
  batch.counts.push_back(static_cast<int>(batch.labels.size() - first));
  batch.labels.resize(first + capacity);
  batch.boxes.resize(4 * batch.labels.size());
  if (options.masks) batch.object_starts.resize(batch.labels.size() + 1, batch.object_starts.back());
}

}  // namespace

TrainLoader::TrainLoader(const Dataset& dataset, InputOptions input, const LoaderOptions& options)
    : dataset_(dataset),
      input_(std::move(input)),
      options_(options),
      sampler_(dataset, images_to_train_on(dataset, options), options.seed, options.batch),
      limits_(find_limits(dataset, sampler_, input_, options)) {}

int TrainLoader::usable_images() const {
  return static_cast<int>(sampler_.groups()[0].size() + sampler_.groups()[1].size());
}

std::vector<int> TrainLoader::images(std::int64_t step, int part) const {
  std::vector<int> images(options_.part_size);
  for (int i = 0; i < options_.part_size; ++i) images[i] = sampler_.image(step, part * options_.part_size + i);
  return images;
}

Batch TrainLoader::load(std::int64_t step, int part) const {
  Batch batch{.images = images(step, part), .first_place = part * options_.part_size};
  std::vector<Augmentation> augmentations;
  Size shape;
  for (const int image : batch.images) {
    const Random random{options_.seed, random_purpose("augment"), static_cast<std::uint32_t>(step),
                        static_cast<std::uint32_t>(batch.first_place + augmentations.size())};
    augmentations.push_back(draw_augmentation(dataset_.images[image].size, input_, random));
    shape = enclosing(shape, padded_size(augmentations.back().to, input_.pad_to));
  }
  batch.height = shape.height;
  batch.width = shape.width;
  const std::size_t image_bytes = std::size_t{3} * shape.height * shape.width;
  batch.pixels.resize(options_.part_size * image_bytes);

  if (options_.masks) batch.polygon_starts = batch.object_starts = {0};
  for (int i = 0; i < options_.part_size; ++i) {
    const ImageRecord& record = dataset_.images[batch.images[i]];
    const Augmentation& augmentation = augmentations[i];
    const Image image = read_image(record.path, input_.order);
    if (image.size != record.size) reject("{}: its size has changed since the data was read", record.path.string());
    resize_image(image, augmentation.to, augmentation.flip, &batch.pixels[i * image_bytes], batch.width);
    batch.sizes.push_back(static_cast<float>(augmentation.to.width));
    batch.sizes.push_back(static_cast<float>(augmentation.to.height));
    append_objects(record, augmentation, options_, limits_.objects, batch);
  }
  if (options_.masks) batch.polygon_starts.resize(limits_.polygons + 1, batch.polygon_starts.back());
  return batch;
}

}  // namespace cairn
