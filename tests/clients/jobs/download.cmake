# cmake -P download.cmake URL FILE
file(DOWNLOAD "${CMAKE_ARGV3}" "${CMAKE_CURRENT_BINARY_DIR}/${CMAKE_ARGV4}"
  TLS_VERIFY ON STATUS status)
list(GET status 0 code)
if(NOT code EQUAL 0)
  message(FATAL_ERROR "${status}")
endif()
