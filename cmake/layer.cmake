# Makes the sources under a folder the static library mm_<last part of the folder's name>. They can
# include only the headers of that folder and of the layers that it USES.
function(layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" USES)
  get_filename_component(name ${folder} NAME)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(mm_${name} STATIC ${sources})
  target_link_libraries(mm_${name} PUBLIC ${arg_USES})

  # An include path that shows this one folder under its usual name.
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  get_filename_component(parent ${view}/${path} DIRECTORY)
  file(MAKE_DIRECTORY ${parent})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${path} ${view}/${path} SYMBOLIC)
  target_include_directories(mm_${name} PUBLIC ${view})
endfunction()
