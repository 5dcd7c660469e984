find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(yaml-cpp REQUIRED)

add_subdirectory(bench)
add_subdirectory(selftest)
cairn_part(tools cairn_models cairn_data CURL::libcurl OpenSSL::Crypto ${YAML_CPP_LIBRARIES})
target_compile_definitions(cairn_tools PUBLIC CAIRN_VERSION="${PROJECT_VERSION}")
include(report/page.cmake)

add_executable(cairn cli/main.cpp)
target_link_libraries(cairn PRIVATE cairn_tools "$<LINK_LIBRARY:WHOLE_ARCHIVE,cairn_selftest>" CLI11::CLI11)
target_compile_options(cairn PRIVATE -O0)  # it only parses arguments, and CLI11 is slow to optimise
set_target_properties(cairn PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
