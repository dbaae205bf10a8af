option(MODELMIRROR_WERROR "Treat compiler warnings as errors" OFF)
# Most of a source's time goes into the templates that its neighbours use too. In return, private
# names must differ within a target.
option(CMAKE_UNITY_BUILD "Compile sources in batches" ON)
set(MODELMIRROR_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# -O3 doubles the build time of the coroutines and serves no faster.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1 -DNDEBUG")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 8 CACHE STRING "Larger is faster from nothing, slower after an edit")

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With a base directory, every checkout shares one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER
    ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()

# Designated initialisers leave fields at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # False alarms in std::string and std::optional: GCC bugs 105329 and 80635.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # A false alarm about the frames of Asio's coroutines: GCC bug 103993.
  add_compile_options(-Wno-mismatched-new-delete)
  # It takes a source in a batch for a header.
  add_compile_options(-Wno-subobject-linkage)
endif()
if(MODELMIRROR_WERROR)
  add_compile_options(-Werror)
endif()

if(MODELMIRROR_SANITIZE)
  add_compile_options(-fsanitize=${MODELMIRROR_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  # The vptr check probes memory through a new pipe, so it takes sound objects for broken ones in
  # the tests that use up the server's descriptors.
  add_compile_options(-fno-sanitize=vptr)
  add_link_options(-fsanitize=${MODELMIRROR_SANITIZE})
endif()
