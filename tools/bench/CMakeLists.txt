# For gpu-estimate.
add_executable(cairn_launches EXCLUDE_FROM_ALL launches.cpp)
target_link_libraries(cairn_launches PRIVATE cairn_tools cairn_selftest)
target_compile_options(cairn_launches PRIVATE -O0)
