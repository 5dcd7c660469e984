# What `cmake --install` and `cpack` deliver: the program, its recipes and docs, and the library with its CMake package.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# tools/config/recipes.cpp looks for the recipes in these two places, from the program's own folder.
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/configs ${PROJECT_BINARY_DIR}/recipes SYMBOLIC)
install(DIRECTORY configs/ DESTINATION share/cairn/recipes)

# GCC's libraries go along, so that the program runs where GCC 16 is not installed.
if(CAIRN_GCC_RUNTIME)
  set(runtime_libraries libstdc++.so.6 libgomp.so.1 libgcc_s.so.1)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/runtime)
  foreach(library ${runtime_libraries})
    set(copy ${PROJECT_BINARY_DIR}/runtime/${library})
    add_custom_command(OUTPUT ${copy} COMMAND ${CMAKE_STRIP} --strip-debug -o ${copy} ${CAIRN_GCC_RUNTIME}/${library}
                       DEPENDS ${CAIRN_GCC_RUNTIME}/${library} VERBATIM)
    list(APPEND copies ${copy})
  endforeach()
  add_custom_target(runtime_libraries DEPENDS ${copies})
  add_dependencies(cairn runtime_libraries)
  install(FILES ${copies} DESTINATION ${CMAKE_INSTALL_LIBDIR}/cairn)
  set_target_properties(cairn PROPERTIES INSTALL_RPATH "$ORIGIN/runtime;$ORIGIN/../${CMAKE_INSTALL_LIBDIR}/cairn")
endif()
# cuDNN may be in a Python wheel. One search path serves both places, since CMake would reserve room for a second with
# empty entries, and those mean the working folder.
set_target_properties(cairn PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS cairn DESTINATION bin)
install(PROGRAMS tools/convert_detectron2.py DESTINATION share/cairn)
install(DIRECTORY docs examples DESTINATION share/doc/cairn)

set_target_properties(cairn_tools PROPERTIES EXPORT_NAME cairn)
target_compile_features(cairn_tools INTERFACE cxx_std_17)
set(libraries cairn_engine cairn_ops cairn_models cairn_data cairn_tools)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Cairn)
if(CAIRN_HAS_CUDA)
  list(APPEND libraries cairn_cuda)
  install(FILES cmake/FindCUDNN.cmake cmake/FindNCCL.cmake cmake/NvidiaLibrary.cmake DESTINATION ${package})
endif()
install(TARGETS ${libraries} EXPORT CairnTargets INCLUDES DESTINATION include)
install(FILES tools/detection/cairn.h DESTINATION include/cairn)
install(EXPORT CairnTargets NAMESPACE Cairn:: DESTINATION ${package})
configure_file(cmake/InstallConfig.cmake.in CairnConfig.cmake @ONLY)
write_basic_package_version_file(CairnConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/CairnConfig.cmake ${PROJECT_BINARY_DIR}/CairnConfigVersion.cmake
        DESTINATION ${package})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Trains Faster, Mask and Cascade R-CNN")
set(CPACK_PACKAGE_DESCRIPTION "The program, its recipes, and a C++ library that runs trained models.")
set(CPACK_PACKAGE_CONTACT Cairn)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
# Only programs that link the library need these.
set(development libcurl4-openssl-dev libdnnl-dev libeigen3-dev libfmt-dev libgloo-dev libopencv-imgcodecs-dev
                libopencv-imgproc-dev libpugixml-dev libsimdjson-dev libssl-dev libxxhash-dev libyaml-cpp-dev nlohmann-json3-dev
                libdeflate-dev libjpeg-dev libpng-dev libtiff-dev libutf8proc-dev libwebp-dev)
list(JOIN development ", " CPACK_DEBIAN_PACKAGE_SUGGESTS)
include(CPack)
