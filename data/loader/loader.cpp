#include "data/loader/loader.h"

#include <limits>

#include "data/image/resize.h"
#include "data/limits.h"
#include "data/loader/augment.h"
#include "data/loader/pose_batch.h"
#include "engine/graph/portable.h"

namespace cairn {
namespace {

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
  // To a model of poses, an image without one is empty.
  const bool keypoints = !options.keypoint_twins.empty();
  const auto used = [&](const Object& object) {
    const bool has_pose = (keypoints && object.has_keypoints()) || (options.densepose && object.densepose);
    return is_used(object, options) && (has_pose || !(keypoints || options.densepose));
  };
  for (int i = 0; i < std::ssize(dataset.images); ++i) {
    if (!options.skip_empty || std::ranges::any_of(dataset.images[i].objects, used)) images.push_back(i);
  }
  if (images.empty()) reject("no training image has an object, and data.skip_empty leaves such images out");
  return images;
}

BatchLimits find_limits(const Dataset& dataset, const Sampler& sampler, const InputOptions& input,
                        const LoaderOptions& options) {
  BatchLimits limits;
  const bool mixes_shapes = sampler.groups()[1].empty() && options.micro_batch_size > 1;
  std::array<Size, 2> largest;  // among wide images and among tall ones
  for (const std::vector<int>& group : sampler.groups()) {
    for (const int image : group) {
      const ImageRecord& record = dataset.images[image];
      if (record.size == Size{}) reject("{}: training needs the folder of images", record.path.string());
      Size& shape = largest[mixes_shapes || record.size.is_wide() ? 0 : 1];
      for (const int side : input.short_side) shape = enclosing(shape, resized_size(record.size, side, input.max_side));

      int objects = 0;
      Index polygons = 0;
      Index points = 0;
      for (const Object& object : record.objects) {
        if (!is_used(object, options)) continue;
        ++objects;
        if (object.densepose)
          limits.densepose_points =
              std::max(limits.densepose_points, static_cast<int>(object.densepose->samples.size()));
        if (!options.masks) continue;
        for_each_polygon(object.mask, [&](const Polygon& polygon) {
          polygons += options.micro_batch_size;
          points += options.micro_batch_size * std::ssize(polygon);
        });
      }
      if (points > kMaxPointsInMicroBatch) {
        reject("{}: {} images with masks like these pass the limit of {} outline points", record.path.string(),
               options.micro_batch_size, kMaxPointsInMicroBatch);
      }
      limits.objects = std::max(limits.objects, objects);
      limits.polygons = std::max(limits.polygons, static_cast<int>(polygons));
      limits.points = std::max(limits.points, static_cast<int>(points));
    }
  }
  if (input.augment.turn > 0) {
    largest[0] = enclosing(largest[0], transposed(largest[1]));
    largest[1] = transposed(largest[0]);
  }
  for (const Size shape : largest) {
    if (shape != Size{}) limits.shapes.push_back(padded_size(shape, input.pad_to));
  }
  return limits;
}

// The box around what can be seen of an object. It is empty if a crop leaves no more than a sliver.
Rect visible_box(const Object& object, const Augmentation& augmentation) {
  Rect box = augmentation.map(object.box);
  if (box.empty() || !augmentation.cuts(object.box)) return box;
  if (object.has_mask()) {
    std::vector<Polygon> polygons;
    for_each_polygon(object.mask, [&](Polygon polygon) {
      for (Point& point : polygon) point = augmentation.map(point);
      polygons.push_back(std::move(polygon));
    });
    box = intersect(box, bounding_box(rasterise(polygons, augmentation.size())));
  }
  return std::min(box.width(), box.height()) < 1 ? Rect{} : box;
}

// Appends one image's objects, and pads them to `capacity`.
void append_objects(const ImageRecord& record, const Augmentation& augmentation, const LoaderOptions& options,
                    const BatchLimits& limits, Batch& batch) {
  constexpr float kLeastSide = 1e-5F;  // as in Detectron2
  const auto as_float = [](double value) { return static_cast<float>(value); };
  const std::size_t first = batch.labels.size();
  for (const Object& object : record.objects) {
    if (!is_used(object, options)) continue;
    const Rect box = visible_box(object, augmentation);
    const std::array corners = {as_float(box.x0), as_float(box.y0), as_float(box.x1), as_float(box.y1)};
    if (std::min(corners[2] - corners[0], corners[3] - corners[1]) <= kLeastSide) continue;
    batch.boxes.append_range(corners);
    place_keypoints(object, augmentation, options.keypoint_twins, batch.labels.size(), batch);
    if (options.densepose && object.densepose)
      place_densepose(*object.densepose, limits.densepose_points, batch.labels.size(), batch);
    batch.labels.push_back(object.label);
    if (!options.masks) continue;
    for_each_polygon(object.mask, [&](const Polygon& polygon) {
      for (const Point point : polygon) {
        const auto [x, y] = augmentation.map(point);
        batch.points.insert(batch.points.end(), {x, y});
      }
      batch.polygon_starts.push_back(static_cast<int>(batch.points.size() / 2));
    });
    batch.object_starts.push_back(static_cast<int>(batch.polygon_starts.size() - 1));
  }
  batch.counts.push_back(static_cast<int>(batch.labels.size() - first));
  batch.labels.resize(first + limits.objects);
  batch.boxes.resize(4 * batch.labels.size());
  if (options.masks) batch.object_starts.resize(batch.labels.size() + 1, batch.object_starts.back());
}

}  // namespace

Image read_image(const ImageRecord& record, const InputOptions& input) {
  Image image = read_image(record.path, input.order, input.range);
  if (image.size != record.size) reject("{}: its size has changed since the data was read", record.path.string());
  return image;
}

TrainLoader::TrainLoader(const Dataset& dataset, InputOptions input, const LoaderOptions& options)
    : dataset_(dataset),
      input_(std::move(input)),
      options_(options),
      sampler_(dataset, images_to_train_on(dataset, options), options.seed, options.batch),
      limits_(find_limits(dataset, sampler_, input_, options)) {}

int TrainLoader::usable_images() const {
  return static_cast<int>(sampler_.groups()[0].size() + sampler_.groups()[1].size());
}

std::vector<int> TrainLoader::images(std::int64_t step, int micro_batch) const {
  std::vector<int> images(options_.micro_batch_size);
  for (int i = 0; i < options_.micro_batch_size; ++i)
    images[i] = sampler_.image(step, micro_batch * options_.micro_batch_size + i);
  return images;
}

Batch TrainLoader::load(std::int64_t step, int micro_batch, const Read& read) const {
  const Read plainly = [&](const ImageRecord& record) { return read_image(record, input_); };
  const std::vector<int> drawn = images(step, micro_batch);
  // The batch's shape follows from its images, so each change starts it afresh.
  for (std::vector<int> chosen = drawn;;) {
    Batch batch{.images = chosen, .first_place = micro_batch * options_.micro_batch_size};
    const std::optional<int> place = fill(batch, step, read ? read : plainly);
    if (!place) return batch;
    chosen[*place] = sampler_.after(chosen[*place]);
    if (chosen[*place] == drawn[*place]) {
      reject("{} is damaged, and no image of its shape can take its place",
             dataset_.images[drawn[*place]].path.string());
    }
  }
}

std::optional<int> TrainLoader::fill(Batch& batch, std::int64_t step, const Read& read) const {
  std::vector<Augmentation> augmentations;
  Size shape;
  for (const int image : batch.images) {
    const std::size_t place = batch.first_place + augmentations.size();
    augmentations.push_back(Augmentation::draw(dataset_.images[image].size, input_, options_.seed, step, place));
    shape = enclosing(shape, padded_size(augmentations.back().canvas, input_.pad_to));
  }
  batch.height = shape.height;
  batch.width = shape.width;
  const std::size_t image_bytes = std::size_t{3} * shape.height * shape.width;
  batch.pixels.resize(options_.micro_batch_size * image_bytes);

  const std::size_t objects = batch.images.size() * limits_.objects;
  batch.keypoints.resize(3 * objects * options_.keypoint_twins.size());
  if (options_.densepose) {
    batch.densepose_parts.resize(objects * limits_.densepose_points, DensePoseTarget::kLabels);
    batch.densepose_points.resize(4 * batch.densepose_parts.size());
    batch.densepose_bodies.resize(objects * DensePoseTarget::kSide * DensePoseTarget::kSide / 32);
  }
  if (options_.masks) batch.polygon_starts = batch.object_starts = {0};
  for (int i = 0; i < options_.micro_batch_size; ++i) {
    const ImageRecord& record = dataset_.images[batch.images[i]];
    const Augmentation& augmentation = augmentations[i];
    const std::optional<Image> image = read(record);
    if (!image) return i;
    augmentation.apply(*image, input_.order, &batch.pixels[i * image_bytes], batch.width);
    batch.sizes.push_back(static_cast<float>(augmentation.size().width));
    batch.sizes.push_back(static_cast<float>(augmentation.size().height));
    append_objects(record, augmentation, options_, limits_, batch);
  }
  if (options_.masks) batch.polygon_starts.resize(limits_.polygons + 1, batch.polygon_starts.back());
  return {};
}

}  // namespace cairn
