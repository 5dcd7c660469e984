find_package(CLI11 REQUIRED)

add_compile_options($<$<CONFIG:None>:-O0>)  # under a sanitizer: nothing here is hot, and all is slow to optimise
add_subdirectory(bench)
cairn_folder(tools/heads INCLUDES models/weights models data/loader data/score)
cairn_folder(tools/config INCLUDES tools/heads ops/optim)
cairn_folder(tools/detection INCLUDES tools/config data/formats)
cairn_folder(tools/report INCLUDES tools/detection)
cairn_folder(tools/cli INCLUDES tools/report data/draw ops/harness)
set_source_files_properties(heads/table.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # it uses what other files specialise
cairn_library(tools cairn_models cairn_data)
include(report/page.cmake)

add_executable(cairn cli/main.cpp)
target_link_libraries(cairn PRIVATE cairn_tools "$<LINK_LIBRARY:WHOLE_ARCHIVE,cairn_selftest>" CLI11::CLI11)
# CLI11 is slow to optimise. Not -O0: the linker keeps this file's copies of std::string's functions for the whole program.
target_compile_options(cairn PRIVATE $<$<CONFIG:Release>:-O1>)
set_target_properties(cairn PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
