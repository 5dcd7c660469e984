find_package(GTest REQUIRED)
include(GoogleTest)

# Makes the program <name>_tests from every source below tests/<name>.
function(cairn_tests name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  target_compile_options(${name}_tests PRIVATE -O1)
  target_compile_definitions(${name}_tests PRIVATE CAIRN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  gtest_discover_tests(${name}_tests TEST_PREFIX ${name}. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

cairn_tests(engine cairn_engine)
cairn_tests(data cairn_data)
cairn_tests(ops "$<LINK_LIBRARY:WHOLE_ARCHIVE,cairn_ops>")  # whole, so that every op registers
cairn_tests(tools cairn_tools)
if(TARGET tools_tests)
  add_dependencies(tools_tests cairn)
  target_compile_definitions(tools_tests PRIVATE CAIRN_PROGRAM="$<TARGET_FILE:cairn>")
endif()
