find_package(GTest REQUIRED)
include(GoogleTest)

# Tests may include any header.
include_directories(${PROJECT_SOURCE_DIR})

# Makes the sources under a folder one test program, <last part of the folder's name>_tests.
function(suite folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" TIMEOUT "USES;PROPERTIES")
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 300)
  endif()
  get_filename_component(name ${folder} NAME)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE ${arg_USES} GTest::gmock_main)
  target_compile_options(${name}_tests PRIVATE -O0)  # They take longer to compile than to run.
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST
    PROPERTIES TIMEOUT ${arg_TIMEOUT} LABELS ${name} ${arg_PROPERTIES})
endfunction()
suite(net USES mm_net)

# Scenarios run the real binary against a scripted origin; support/scenario.h is the place to start.
layer(support USES mm_common OpenSSL::SSL GTest::gtest)
add_executable(modelmirror_clocked clocked/inject_clock.cpp support/test_clock.cpp
  ${PROJECT_SOURCE_DIR}/cli/main.cpp)
target_link_libraries(modelmirror_clocked PRIVATE mm_cli)
target_compile_definitions(mm_support PRIVATE MODELMIRROR_BINARY="$<TARGET_FILE:modelmirror>"
  MODELMIRROR_CLOCKED_BINARY="$<TARGET_FILE:modelmirror_clocked>")
suite(scenarios USES mm_support)
add_dependencies(scenarios_tests modelmirror modelmirror_clocked)
target_compile_options(mm_support PRIVATE -O0)

suite(faults USES mm_support)
add_dependencies(faults_tests modelmirror modelmirror_clocked)

# These decide for themselves what survives a crash, so real syncs would only be waited for.
if(IS_DIRECTORY /dev/shm)
  set(in_memory ENVIRONMENT TMPDIR=/dev/shm)
endif()
suite(store TIMEOUT 900 USES mm_app mm_support PROPERTIES ${in_memory})
target_compile_definitions(store_tests PRIVATE MODELMIRROR_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
suite(protocols USES mm_protocols)
suite(policy USES mm_policy)
suite(mirror USES mm_mirror)

add_subdirectory(fuzz)
add_subdirectory(${PROJECT_SOURCE_DIR}/bench/soak ${PROJECT_BINARY_DIR}/bench/soak)

suite(common USES mm_common)

suite(monitor USES mm_metrics)

add_subdirectory(formats)

suite(config USES mm_config)
# Only this much of support/, so that these tests build without the server.
target_sources(config_tests PRIVATE support/scratch.cpp)
target_compile_definitions(config_tests PRIVATE MODELMIRROR_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_subdirectory(clients)
suite(commands USES mm_support)
add_dependencies(commands_tests modelmirror)

suite(routes USES mm_routes)
target_compile_definitions(routes_tests PRIVATE MODELMIRROR_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

suite(fleet USES mm_fleet)
