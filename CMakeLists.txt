cmake_minimum_required(VERSION 3.25)
project(modelmirror VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "A caching HTTP proxy and artifact mirror for model downloads")

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/embed.cmake)
include(cmake/layer.cmake)

# A layer can use only layers that are listed before it.
layer(common USES Boost::url ICU::uc OpenSSL::Crypto SQLite::SQLite3 fmt::fmt spdlog::spdlog
                  nlohmann_json::nlohmann_json Threads::Threads)
layer(server/protocols USES mm_common)
layer(config USES mm_protocols)
layer(server/metrics USES mm_config)
layer(server/formats USES mm_common EXPAT::EXPAT LibArchive::LibArchive ZLIB::ZLIB)
layer(server/http USES mm_common)
layer(server/policy USES mm_config ZLIB::ZLIB)
layer(server/store USES mm_metrics ${XXHASH_LIBRARY})
layer(server/upstream USES mm_metrics mm_policy CURL::libcurl OpenSSL::SSL)
layer(server/net USES mm_http mm_metrics OpenSSL::SSL)
layer(server/mirror USES mm_formats mm_http mm_store mm_upstream)
layer(server/bucket USES mm_upstream EXPAT::EXPAT)
layer(server/fleet USES mm_bucket mm_mirror)
layer(server/routes USES mm_fleet)
layer(server/app USES mm_net mm_routes)
layer(cli USES mm_app CLI11::CLI11)

set_property(SOURCE common/version.cpp
  PROPERTY COMPILE_DEFINITIONS MODELMIRROR_VERSION="${PROJECT_VERSION}")

embed(mm_routes server/routes/api/openapi.json)
embed_web_files(mm_routes web/ui)

add_executable(modelmirror cli/main.cpp)
target_link_libraries(modelmirror PRIVATE mm_cli)
target_link_options(modelmirror PRIVATE LINKER:--as-needed,-z,relro,-z,now)

if(NOT MODELMIRROR_SANITIZE)
  add_subdirectory(packaging)
endif()

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
