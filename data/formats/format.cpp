#include "data/formats/format.h"

#include "data/formats/source.h"
#include "data/formats/unread.h"
#include "data/text.h"

namespace cairn {
namespace {

// Stops where the boxes, taken together, look as if they follow another convention than their format's.
void check_box_convention(const Dataset& part, const fs::path& file, std::string_view expected) {
  constexpr int kEnoughToTell = 5;
  constexpr double kSlack = 2;  // pixels by which honest boxes overshoot
  int total = 0;
  int dropped = 0;
  int reversed = 0;
  int fractions = 0;
  int overshooting = 0;
  int fit_as_corners = 0;
  for (const ImageRecord& record : part.images) {
    const auto fits = [&](double x, double y) {
      return x <= record.size.width + kSlack && y <= record.size.height + kSlack;
    };
    for (const Object& object : record.objects) {
      const Rect& box = object.box;
      const Rect stated = part.is_voc ? box : Rect{box.x0, box.y0, box.width(), box.height()};
      ++total;
      dropped += object.dropped;
      reversed += object.mend == Mend::reversed;
      fractions += std::max({stated.x0, stated.y0, stated.x1, stated.y1}) <= 1 && std::min(stated.x1, stated.y1) > 0;
      overshooting += !fits(box.x1, box.y1);
      fit_as_corners += !stated.empty() && fits(stated.x1, stated.y1);
    }
  }
  const auto is_most = [&](int count) { return 2 * count > total && count >= std::min(total, kEnoughToTell); };
  const auto stop = [&](int count, std::string_view symptom, std::string_view guess) {
    reject("{}: {} of {} boxes {}. They may be {}, but {}", file.string(), count, total, symptom, guess, expected);
  };
  if (is_most(fractions)) stop(fractions, "are at most one pixel large", "fractions of the image (0-1)");
  // Corners that are read as a size leave the image only where the object is right of the middle or below it.
  if (!part.is_voc && overshooting >= kEnoughToTell && 3 * overshooting > total && fit_as_corners >= 0.9 * total) {
    stop(overshooting, "leave their image", "corners [x0, y0, x1, y1]");
  }
  // A size in the place of the second corner is often less than the first, as for a box that was dragged backwards.
  if (part.is_voc && reversed >= kEnoughToTell && 3 * reversed > total) {
    stop(reversed, "have a maximum below their minimum", "a corner and a size, or counted from the bottom");
  }
  if (is_most(dropped)) {
    stop(dropped, "are empty or outside their image",
         part.is_voc ? "a corner and a size, or meant for larger images" : "corners, or meant for larger images");
  }
}

}  // namespace

const Format& format_of(const Source& source) {
  const auto found = std::ranges::find_if(kFormats, [&](auto* one) { return one->recognise(source.annotations); });
  if (found != kFormats.end()) return **found;
  std::vector<fs::path> files;
  for (const std::string& name : list_tree(source.annotations)) files.push_back(source.annotations / name);
  refuse_unread(source.annotations, files);
}

Dataset read_source(const Source& source, Errors& errors) {
  const Format& format = format_of(source);
  Dataset part;
  try {
    part = format.read(source, errors);
  } catch (const InputError&) {
    name_unread_format({source.annotations});
    throw;
  }
  settle_source(part, source, errors);
  errors.attempt([&] { check_box_convention(part, source.annotations, format.boxes); });
  return part;
}

}  // namespace cairn
