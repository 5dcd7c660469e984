#include <iostream>

#include <cairn/cairn.h>

int main(int argc, char** argv) try {
  if (argc != 3) return std::cerr << "usage: detect MODEL IMAGE\n", 2;
  cairn::Model model(argv[1]);
  for (const auto& one : model.detect_file(argv[2])) std::cout << one.category << ' ' << one.box << '\n';
} catch (const std::runtime_error& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 2;
}
