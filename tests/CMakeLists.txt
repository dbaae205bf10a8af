find_package(GTest REQUIRED)
include(GoogleTest)

# Makes the sources under a folder one test program, <last part of the folder's name>_tests.
function(suite folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" USES)
  get_filename_component(name ${folder} NAME)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE ${arg_USES} GTest::gmock_main)
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 120 LABELS ${name})
endfunction()
