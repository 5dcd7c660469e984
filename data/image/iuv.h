#pragma once

#include <string>

#include "data/image/image.h"

// An IUV image covers the whole pixels of a detection's box. Its channels are the part (0 off the body), and u and v
// from 0 to 255. It is kept as DensePose's results files have it: a PNG in base 64.
namespace cairn {

Size iuv_size(const Rect& box);
std::string encode_iuv(const Image& iuv);
// Text that is no such image of the box's size is an InputError.
Image decode_iuv(const std::string& text, const Rect& box);

}  // namespace cairn
