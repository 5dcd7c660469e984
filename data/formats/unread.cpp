#include "data/formats/unread.h"

#include <ranges>

#include <fmt/ranges.h>

#include "data/formats/format.h"
#include "data/text.h"
#include "engine/io/output.h"

namespace cairn {
namespace {

struct UnreadFormat {
  std::string_view extensions;
  std::vector<std::string_view> marks;  // near the start of the file, in lower case; any one will do
  std::string_view name;
  std::string_view remedy;
};

constexpr std::string_view kFromLabelStudio = "export the project as COCO, or as YOLO, with its images";
constexpr std::string_view kFromVia = "choose Annotation > Export Annotations (COCO format) in VIA 2";
constexpr std::string_view kFromAny = "export the labels as COCO, Pascal VOC or YOLO";

const std::vector<UnreadFormat> kUnreadFormats = {
    {".xml", {"<annotations>"}, "CVAT's own XML", "export the task as COCO 1.0, with its images"},
    {".json",
     {"\"from_name\"", "\"original_width\"", "\"rectanglelabels\""},
     "Label Studio's own JSON",
     kFromLabelStudio},
    {".json",
     {"\"_via_", "\"shape_attributes\"", "\"via_project\"", "\"__via_project_id__\""},
     "VIA's own JSON",
     kFromVia},
    {".csv.tsv", {"original_width", "rectanglelabels"}, "Label Studio's CSV", kFromLabelStudio},
    {".csv", {"region_shape_attributes"}, "VIA's CSV", kFromVia},
    {".json", {"\"classtitle\""}, "Supervisely's own JSON", kFromAny},
    {".json.vott", {"\"asset\"", "\"assets\""}, "VoTT's own JSON", "export the project as Pascal VOC"},
    {".json.ndjson", {"\"data_row\""}, "Labelbox's own JSON", "convert it to COCO"},
    {".json", {"\"label_id\""}, "Datumaro's JSON", kFromAny},
    {".json.geojson", {"\"featurecollection\"", "\"geometry\""}, "GeoJSON", "export the objects as label images"},
    {".json", {"\"coordinates\""}, "Create ML's JSON", kFromAny},
    {".csv.tsv", {"xmin", "x_min", "x1", "bbox", "width", ".jpg", ".jpeg", ".png"}, "a table (CSV)", kFromAny},
    {".tfrecord.record", {""}, "a TFRecord", kFromAny},
    {".npy", {"\x93numpy"}, "a NumPy array, as Cellpose saves", "save the masks as PNG or TIFF"},
    {".roi", {"iout"}, "an ImageJ ROI", "export the objects as label images"},
    {".zip.tar.gz.tgz.7z.rar", {""}, "an archive", "unpack it"}};

}  // namespace

void name_unread_format(const std::vector<fs::path>& files) {
  constexpr int kMostTried = 200;
  constexpr int kHeadBytes = 64 << 10;
  for (const UnreadFormat& format : kUnreadFormats) {
    const auto has_its_extension = [&](const fs::path& file) {
      return file.has_extension() &&
             (std::string(format.extensions) + '.').contains(lower_case(file.extension()) + '.');
    };
    for (const fs::path& file : files | std::views::filter(has_its_extension) | std::views::take(kMostTried)) {
      if (std::error_code ignored; !fs::is_regular_file(file, ignored)) continue;
      std::string head = lower_case(read_head(file, kHeadBytes));
      std::erase(head, '\0');  // of UTF-16
      // A COCO file may have any field besides its own.
      if (head.contains("\"file_name\"") || head.contains("\"category_id\"")) continue;
      if (std::ranges::any_of(format.marks, [&](std::string_view mark) { return head.contains(mark); })) {
        reject("{}: this is {}, which is not read; {}", file.string(), format.name, format.remedy);
      }
    }
  }
}

void refuse_unread(const fs::path& folder, const std::vector<fs::path>& files) {
  name_unread_format(files);
  reject("{}: it holds no labels in a format that is read: {}", folder.string(),
         fmt::join(kFormats | std::views::transform(&Format::name), ", "));
}

}  // namespace cairn
