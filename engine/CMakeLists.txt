find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
# Debian's CMake package for oneDNN demands OpenCL, which the CPU engine does not need.
find_library(DNNL_LIBRARY dnnl REQUIRED)
find_library(GLOO_LIBRARY gloo REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

cairn_part(engine fmt::fmt nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX ${DNNL_LIBRARY} ${GLOO_LIBRARY}
           ${XXHASH_LIBRARY})
# No box arithmetic is in this file, so it may fuse multiplies and adds.
set_source_files_properties(cpu/winograd.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
if(CAIRN_HAS_CUDA)
  target_link_libraries(cairn_engine PUBLIC cairn_cuda)
  target_compile_definitions(cairn_engine PRIVATE "CAIRN_CUDA_TARGETS=\"${CAIRN_CUDA_TARGETS}\"")
endif()
