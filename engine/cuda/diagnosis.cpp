#include "engine/cuda/diagnosis.h"

#include <map>
#include <sstream>

#include "engine/io/error.h"

namespace cairn {
namespace {

using Level = Finding::Level;

constexpr int kOldestCapability = 75;
// For the workspace, the uploads and the headroom, before any model.
constexpr std::size_t kLeastFreeBytes = std::size_t{1792} << 20;

std::string cuda_version(int number) { return fmt::format("CUDA {}.{}", number / 1000, number % 1000 / 10); }
std::string library_version(int number) {
  return fmt::format("{}.{}.{}", number / 10000, number / 100 % 100, number % 100);
}

// Within one major version, a runtime works on an older driver.
Finding judge_driver(const CudaFacts& facts) {
  const std::string wanted = fmt::format("an NVIDIA driver for CUDA {}.0 or later", facts.runtime / 1000);
  if (facts.driver == 0) {
    return {Level::error, "no NVIDIA driver is loaded",
            "install " + wanted + "; in a container, pass the GPU in (docker run --gpus all)"};
  }
  const std::string text = fmt::format("the driver supports {}, and this build uses {}", cuda_version(facts.driver),
                                       cuda_version(facts.runtime));
  if (facts.driver / 1000 >= facts.runtime / 1000) return {Level::fine, text};
  return {Level::error, text, "install " + wanted};
}

// By the numbers of driver_types.h, which a build without CUDA lacks.
std::string remedy_for_start(int error) {
  switch (error) {
    case 2:
      return "the GPU's memory is full: end the processes that nvidia-smi lists, or pick another GPU with "
             "CUDA_VISIBLE_DEVICES";
    case 34:
      return "the toolkit's stub of libcuda was loaded in place of the driver: take its stubs folder out of "
             "LD_LIBRARY_PATH";
    case 46:
      return "the GPU is busy or closed to compute: see its processes and compute mode in nvidia-smi";
    case 100:
      return "the driver sees no GPU: check CUDA_VISIBLE_DEVICES, and that nvidia-smi lists it";
    case 802:
      return "start the driver's services, such as nvidia-fabricmanager";
    case 803:
    case 804:
      return "libcuda does not match the kernel's driver: reboot after a driver update, and take any cuda/compat "
             "folder out of the library path";
    default:
      return "see whether nvidia-smi works and what the kernel's log says of NVRM, then reboot or reinstall the driver";
  }
}

// Machine code runs on later minor versions of its own major one. The driver compiles PTX for any later GPU, unless
// the PTX comes from a toolkit newer than itself.
Finding judge_targets(const CudaFacts& facts, int capability) {
  bool machine_code = false;
  bool ptx = false;
  std::istringstream targets(facts.targets);
  for (std::string target; targets >> target;) {
    const int number = std::stoi(target);
    if (number > capability) continue;
    machine_code = machine_code || (number / 10 == capability / 10 && !target.ends_with("-virtual"));
    ptx = ptx || !target.ends_with("-real");
  }
  const std::string text = fmt::format("this build is for the architectures {}", facts.targets);
  if (machine_code) return {Level::fine, text};
  const std::string remedy = fmt::format(
      "configure with -DCMAKE_CUDA_ARCHITECTURES={0} and build again, with a toolkit that knows sm_{0}", capability);
  if (!ptx) return {Level::error, fmt::format("{}, and none runs on sm_{}", text, capability), remedy};
  if (facts.driver < facts.runtime) {
    return {Level::error, fmt::format("{}, and the driver is too old to compile it for sm_{}", text, capability),
            remedy};
  }
  return {Level::warning, fmt::format("{}, so the driver must first compile it for sm_{}", text, capability), remedy};
}

void judge_card(const CudaFacts& facts, const CardFacts& card, std::vector<Finding>& findings) {
  const std::string text = fmt::format("{} at {} is sm_{}", card.name, card.bus_id, card.capability);
  if (card.capability < kOldestCapability) {
    findings.push_back({Level::error, text, fmt::format("use a GPU of sm_{} or later", kOldestCapability)});
    return;
  }
  findings.push_back({Level::fine, text + (card.has_bf16() ? ", with bf16" : ", without bf16")});
  findings.push_back(judge_targets(facts, card.capability));
  if (card.capability / 10 > facts.cudnn_capability / 10) {
    findings.push_back({Level::warning, fmt::format("cuDNN knows GPUs only up to sm_{}", facts.cudnn_capability),
                        "install a newer cuDNN"});
  }
  if (card.watchdog) {
    findings.push_back({Level::warning, "the GPU drives a display, whose watchdog ends kernels that run for seconds",
                        "if launches time out, train on another GPU or stop the display server"});
  }
}

Finding judge_memory(const CudaFacts& facts) {
  const std::string text = fmt::format("{} of its {} MiB are free", facts.free_bytes >> 20, facts.total_bytes >> 20);
  const bool too_little = facts.free_bytes < kLeastFreeBytes;
  if (!too_little && facts.free_bytes >= facts.total_bytes / 2) return {Level::fine, text};
  return {too_little ? Level::error : Level::warning, text,
          "end the processes that nvidia-smi lists, or pick another GPU with CUDA_VISIBLE_DEVICES"};
}

// The headers may be newer than the host's library: Cairn calls nothing that these versions lack.
Finding judge_library(const LibraryFacts& library) {
  static const std::map<std::string, int> kOldest = {{"cuDNN", 91900}, {"cuBLAS", 130100}, {"NCCL", 22800}};
  const std::string text = fmt::format("{} {} is loaded", library.name, library_version(library.loaded));
  if (library.loaded == library.built) return {Level::fine, text};
  const std::string both = fmt::format("{}, and this build was made with {}", text, library_version(library.built));
  const int oldest = kOldest.at(library.name);
  if (library.loaded >= oldest && library.loaded / 10000 == library.built / 10000) return {Level::fine, both};
  return {Level::error, both,
          fmt::format("take that copy out of LD_LIBRARY_PATH, or install {} or a later {}.x", library_version(oldest),
                      library.built / 10000)};
}

}  // namespace

std::vector<Finding> diagnose(const CudaFacts& facts) {
  if (facts.runtime == 0) {
    return {{Level::error, "this build of Cairn has no CUDA device",
             "run tools/quickstart on the machine with the GPU, which fetches the CUDA toolkit and builds again"}};
  }
  std::vector<Finding> findings;
  // The stub library and a driver that does not match its kernel module may both report no version.
  const bool driver_at_fault = facts.start_error == 35;
  if (facts.start_error == 0 || driver_at_fault || facts.driver != 0) findings.push_back(judge_driver(facts));
  if (facts.start_error != 0 && (findings.empty() || findings.back().level != Level::error)) {
    findings.push_back(
        {Level::error, "CUDA does not start: " + facts.start_error_name, remedy_for_start(facts.start_error)});
  }
  if (!facts.cudnn_error.empty()) {
    findings.push_back({Level::error, "cuDNN is incomplete: " + facts.cudnn_error,
                        "install it again, with all of its libraries in one folder"});
    return findings;
  }
  if (facts.card) judge_card(facts, *facts.card, findings);
  if (facts.total_bytes != 0) findings.push_back(judge_memory(facts));
  for (const LibraryFacts& library : facts.libraries) findings.push_back(judge_library(library));
  if (facts.cudnn_runtime / 1000 != facts.runtime / 1000) {
    findings.push_back({Level::warning,
                        fmt::format("the loaded cuDNN is made for {}", cuda_version(facts.cudnn_runtime)),
                        fmt::format("install nvidia-cudnn-cu{}, and build again", facts.runtime / 1000)});
  }
  return findings;
}

void require_usable(const CudaFacts& facts) {
  std::string errors;
  std::string warnings;
  for (const auto& [level, text, remedy] : diagnose(facts)) {
    if (level == Level::error) errors += fmt::format("  {}: {}\n", text, remedy);
    if (level == Level::warning) warnings += fmt::format("warning: {}: {}\n", text, remedy);
  }
  if (!errors.empty()) reject("cannot use an NVIDIA GPU:\n{}To use the CPU instead, add --set device=cpu.", errors);
  fmt::print(stderr, "{}", warnings);
}

}  // namespace cairn
