include(NvidiaLibrary)
# This one library loads the others from its own folder.
find_nvidia_library(CUDNN cudnn cudnn_version.h PATCHLEVEL libcudnn.so.9)
