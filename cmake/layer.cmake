# Makes the sources under a folder the static library mm_<last part of the folder's name>.
function(layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" USES)
  get_filename_component(name ${folder} NAME)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(mm_${name} STATIC ${sources})
  target_include_directories(mm_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(mm_${name} PUBLIC ${arg_USES})
  # Or JSON would pass for anything, an Error included, and Result<json> would be ambiguous.
  target_compile_definitions(mm_${name} PRIVATE JSON_USE_IMPLICIT_CONVERSIONS=0)
endfunction()
