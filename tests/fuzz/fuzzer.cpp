#include "tests/fuzz/targets.h"

// tests/fuzz/run starts this in a folder of its own.
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  static const cairn::fuzz::Target target = cairn::fuzz::kTargets.at(std::getenv("CAIRN_FUZZ_TARGET"));
  cairn::fuzz::accepts(target, {bytes, size}, ".");
  return 0;
}
