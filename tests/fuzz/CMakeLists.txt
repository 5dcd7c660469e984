# Built only by tests/fuzz/run, with Clang, and from only the sources that the parsers need.
file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/data/*.cpp ${PROJECT_SOURCE_DIR}/data/formats/*.cpp
     ${PROJECT_SOURCE_DIR}/data/image/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(results_|predictions_|resize|keypoints|slips)[^/]*$")
foreach(source io/file io/output io/safetensors graph/tensor)
  list(APPEND sources ${PROJECT_SOURCE_DIR}/engine/${source}.cpp)
endforeach()
add_executable(fuzzer EXCLUDE_FROM_ALL fuzzer.cpp ${sources})
foreach(package fmt pugixml simdjson)
  find_package(${package} REQUIRED)
  target_link_libraries(fuzzer PRIVATE ${package}::${package})
endforeach()
find_package(OpenMP REQUIRED COMPONENTS CXX)
target_link_libraries(fuzzer PRIVATE ${OpenMP_CXX_LIBRARIES} ${XXHASH_LIBRARY} ${OPENCV_imgcodecs_LIBRARY}
                      ${OPENCV_imgproc_LIBRARY} ${OPENCV_core_LIBRARY} ${codec_libraries} ${UTF8PROC_LIBRARY} yaml-cpp)
target_include_directories(fuzzer SYSTEM PRIVATE ${OPENCV_INCLUDE_DIR})
target_compile_options(fuzzer PRIVATE -O1 -g1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer,address,undefined)
