# Built only by tests/fuzz/run, with Clang, and from only the sources that the parsers need.
set(sources data/formats/coco data/formats/coco_fields data/dataset data/errors data/image/image data/image/codec
            data/image/jpeg data/image/list_files data/image/png data/image/range data/image/tiff data/image/webp
            data/copies data/hold_out data/names data/survey data/formats/discover data/formats/format data/formats/load
            data/formats/json_file data/mask data/formats/source data/formats/voc engine/io/file engine/io/output
            engine/io/safetensors engine/graph/tensor)
list(TRANSFORM sources REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0.cpp")
add_executable(fuzzer EXCLUDE_FROM_ALL fuzzer.cpp ${sources})
foreach(package fmt pugixml simdjson)
  find_package(${package} REQUIRED)
  target_link_libraries(fuzzer PRIVATE ${package}::${package})
endforeach()
find_package(OpenMP REQUIRED COMPONENTS CXX)
target_link_libraries(fuzzer PRIVATE ${OpenMP_CXX_LIBRARIES} ${XXHASH_LIBRARY} ${OPENCV_imgcodecs_LIBRARY}
                      ${OPENCV_imgproc_LIBRARY} ${OPENCV_core_LIBRARY} ${codec_libraries} ${UTF8PROC_LIBRARY})
target_include_directories(fuzzer SYSTEM PRIVATE ${OPENCV_INCLUDE_DIR})
target_compile_options(fuzzer PRIVATE -O1 -g1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer,address,undefined)
