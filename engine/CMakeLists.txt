find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(yaml-cpp REQUIRED)
# Debian's CMake package for oneDNN demands OpenCL, which the CPU engine does not need.
find_library(DNNL_LIBRARY dnnl REQUIRED)
find_library(GLOO_LIBRARY gloo REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

if(CAIRN_HAS_CUDA)
  set(toolkit LINKS cairn_cuda)
else()
  set(toolkit ONLY "/(diagnosis|facts|health)")  # what explains an unusable GPU needs none of NVIDIA's headers
endif()

cairn_folder(engine/graph LINKS fmt::fmt)
cairn_folder(engine/io INCLUDES engine/graph LINKS nlohmann_json::nlohmann_json ${XXHASH_LIBRARY})
cairn_folder(engine/config INCLUDES engine/io LINKS ${YAML_CPP_LIBRARIES})
cairn_folder(engine/runtime INCLUDES engine/io LINKS OpenMP::OpenMP_CXX)
cairn_folder(engine/cpu INCLUDES engine/runtime LINKS ${DNNL_LIBRARY} ${GLOO_LIBRARY})
cairn_folder(engine/cuda INCLUDES engine/cpu ${toolkit})
cairn_folder(engine INCLUDES engine/cuda)
cairn_folder(engine/train INCLUDES engine engine/config)
cairn_library(engine)

# This file labels nothing by a tie, so it may fuse multiplies and adds.
set_source_files_properties(cpu/winograd.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
if(CAIRN_HAS_CUDA)
  target_compile_definitions(engine_cuda PRIVATE "CAIRN_CUDA_TARGETS=\"${CAIRN_CUDA_TARGETS}\"")
endif()
