#include <cstdlib>
#include <string_view>

#include <sys/wait.h>
#include <unistd.h>

#include "engine/cuda/diagnosis.h"
#include "engine/io/file.h"

#ifdef CAIRN_HAS_CUDA
#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <cudnn_graph.h>
#include <dlfcn.h>
#endif
#ifdef CAIRN_HAS_NCCL
#include <nccl.h>
#endif

namespace cairn {

#ifdef CAIRN_HAS_CUDA
namespace {

cudaError_t open_card(int card, CudaFacts& facts) {
  cudaDeviceProp properties{};
  if (const cudaError_t error = cudaGetDeviceProperties(&properties, card)) return error;
  int watchdog = 0;
  if (const cudaError_t error = cudaDeviceGetAttribute(&watchdog, cudaDevAttrKernelExecTimeout, card)) return error;
  char bus_id[32] = {};
  if (const cudaError_t error = cudaDeviceGetPCIBusId(bus_id, sizeof bus_id, card)) return error;
  facts.card = CardFacts{properties.name, bus_id, properties.major * 10 + properties.minor, watchdog != 0};
  if (const cudaError_t error = cudaSetDevice(card)) return error;  // makes the context
  return cudaMemGetInfo(&facts.free_bytes, &facts.total_bytes);
}

// libcudnn only forwards calls to its other libraries, and aborts where it cannot load one.
std::string cudnn_load_error() {
  constexpr const char* kCore = "libcudnn_graph.so.9";
  Dl_info front{};
  if (dladdr(dlsym(RTLD_DEFAULT, "cudnnGetVersion"), &front) == 0) return "";
  if (dlopen(fs::path(front.dli_fname).replace_filename(kCore).c_str(), RTLD_LAZY) != nullptr) return "";
  std::string error = dlerror();
  return dlopen(kCore, RTLD_LAZY) != nullptr ? "" : error;
}

}  // namespace
#endif

bool cuda_card_present() {
  // Emptied or set to -1, it is the usual way to say that a job has no GPU.
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
    if (*visible == '\0' || std::string_view(visible) == "-1") return false;
  }
  // The bus shows a GPU that has no driver. Sandboxes and WSL show only the driver.
  std::error_code unreadable;
  for (const fs::directory_entry& device : fs::directory_iterator("/sys/bus/pci/devices", unreadable)) {
    const bool nvidia = first_word(device.path() / "vendor") == "0x10de";
    if (nvidia && first_word(device.path() / "class").starts_with("0x03")) return true;  // a display controller
  }
  return fs::exists("/dev/nvidiactl", unreadable) || fs::exists("/usr/lib/wsl/lib/nvidia-smi", unreadable);
}

int count_cards([[maybe_unused]] DeviceChoice choice) {
#ifdef CAIRN_HAS_CUDA
  if (choice == DeviceChoice::cpu || !cuda_card_present()) return 0;
  int status = 0;
  const pid_t child = fork();
  if (child == 0) _exit(cudaGetDeviceCount(&status) == cudaSuccess ? status : 0);
  if (child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && WIFEXITED(status)) {
    return WEXITSTATUS(status);
  }
#endif
  return 0;
}

CudaFacts gather_cuda_facts([[maybe_unused]] int card) {
  CudaFacts facts;
#ifdef CAIRN_HAS_CUDA
  facts.runtime = CUDART_VERSION;  // it is linked statically
  facts.targets = CAIRN_CUDA_TARGETS;
  cudaDriverGetVersion(&facts.driver);
  const cudaError_t error = open_card(card, facts);
  facts.start_error = error;
  facts.start_error_name = cudaGetErrorName(error);
  cudaGetLastError();

  facts.cudnn_error = cudnn_load_error();
  if (!facts.cudnn_error.empty()) return facts;
  facts.cudnn_runtime = static_cast<int>(cudnnGetCudartVersion());
  facts.cudnn_capability = static_cast<int>(cudnnGetMaxDeviceVersion() / 10);
  facts.libraries = {{"cuDNN", CUDNN_VERSION, static_cast<int>(cudnnGetVersion())},
                     {"cuBLAS", CUBLAS_VERSION, static_cast<int>(cublasLtGetVersion())}};
#endif
#ifdef CAIRN_HAS_NCCL
  ncclGetVersion(&facts.libraries.emplace_back(LibraryFacts{"NCCL", NCCL_VERSION_CODE}).loaded);
#endif
  return facts;
}

}  // namespace cairn
