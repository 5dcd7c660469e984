// For test_images.py. Beside each file it writes FILE.ppm, the pixels under the size that the header gave, or else
// FILE.error.

#include <fstream>
#include <span>

#include "data/image/image.h"
#include "engine/io/error.h"

int main(int count, char** arguments) {
  for (const std::string path : std::span(arguments, count).subspan(1)) {
    try {
      const cairn::Size size = cairn::read_image_size(path);
      const cairn::Image image = cairn::read_image(path, cairn::ChannelOrder::rgb);
      std::ofstream out(path + ".ppm", std::ios::binary);
      out << "P6 " << size.width << ' ' << size.height << " 255\n";
      out.write(reinterpret_cast<const char*>(image.pixels.get()), 3L * image.size.width * image.size.height);
    } catch (const cairn::InputError& error) {
      std::ofstream(path + ".error") << error.what();
    }
  }
}
