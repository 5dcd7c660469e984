find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
# Debian's CMake package for oneDNN demands OpenCL, which the CPU engine does not need.
find_library(DNNL_LIBRARY dnnl REQUIRED)

cairn_part(engine fmt::fmt nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX ${DNNL_LIBRARY})
