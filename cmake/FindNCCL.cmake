include(NvidiaLibrary)
find_nvidia_library(NCCL nccl nccl.h PATCH libnccl.so.2)
