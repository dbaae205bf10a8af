# Lets a target's sources include a text file as a string literal: a/b.json is "b.inc".
function(embed target file)
  get_filename_component(name ${file} NAME_WE)
  file(READ ${file} text)
  file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
endfunction()

# Gives a target the text files under a folder, as server/routes/web_files.h declares them. Editing
# one compiles a single small source again.
function(embed_web_files target folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*)
  list(FILTER files EXCLUDE REGEX "\\.d\\.ts$")
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/write_web_files.cmake)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded/web_files.cpp)
  add_custom_command(OUTPUT ${source} DEPENDS ${files} ${script} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/${folder} -DSOURCE=${source}
            "-DFILES=${files}" -P ${script})
  target_sources(${target} PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
endfunction()
