find_package(pugixml REQUIRED)
find_package(simdjson REQUIRED)
find_package(Threads REQUIRED)
find_package(yaml-cpp REQUIRED)  # for its base 64
find_library(XXHASH_LIBRARY xxhash REQUIRED)
# OpenCV's CMake package comes only with all of its modules.
find_path(OPENCV_INCLUDE_DIR opencv2/core.hpp PATH_SUFFIXES opencv4 REQUIRED)
foreach(module imgcodecs imgproc core)
  find_library(OPENCV_${module}_LIBRARY opencv_${module} REQUIRED)
  list(APPEND opencv_libraries ${OPENCV_${module}_LIBRARY})
endforeach()

cairn_part(data cairn_engine pugixml::pugixml simdjson::simdjson Threads::Threads ${XXHASH_LIBRARY} ${opencv_libraries}
           ${YAML_CPP_LIBRARIES})
target_include_directories(cairn_data SYSTEM PUBLIC ${OPENCV_INCLUDE_DIR})
