find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(pugixml REQUIRED)
find_package(simdjson REQUIRED)
find_package(Threads REQUIRED)
find_package(yaml-cpp REQUIRED)  # for its base 64
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)
# OpenCV's CMake package comes only with all of its modules.
find_path(OPENCV_INCLUDE_DIR opencv2/core.hpp PATH_SUFFIXES opencv4 REQUIRED)
foreach(module imgcodecs imgproc core)
  find_library(OPENCV_${module}_LIBRARY opencv_${module} REQUIRED)
  list(APPEND opencv_libraries ${OPENCV_${module}_LIBRARY})
endforeach()
foreach(codec deflate jpeg png tiff webpdemux)
  find_library(CODEC_${codec}_LIBRARY ${codec} REQUIRED)
  list(APPEND codec_libraries ${CODEC_${codec}_LIBRARY})
endforeach()
set(codec_libraries ${codec_libraries} PARENT_SCOPE)  # for the tests that compile these sources again

cairn_folder(data INCLUDES engine/io
             LINKS OpenMP::OpenMP_CXX Threads::Threads ${opencv_libraries} ${UTF8PROC_LIBRARY} ${YAML_CPP_LIBRARIES})
target_include_directories(data SYSTEM PUBLIC ${OPENCV_INCLUDE_DIR})
cairn_folder(data/image INCLUDES data LINKS ${codec_libraries} simdjson::simdjson)
cairn_folder(data/loader INCLUDES data/image LINKS Eigen3::Eigen)
cairn_folder(data/score INCLUDES data)
cairn_folder(data/draw INCLUDES data/image)
cairn_folder(data/formats INCLUDES data/image data/score LINKS pugixml::pugixml)
cairn_library(data cairn_engine)
target_include_directories(cairn_data SYSTEM INTERFACE ${OPENCV_INCLUDE_DIR})  # the installed header needs it
