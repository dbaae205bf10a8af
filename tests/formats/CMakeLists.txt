# The samples come from Debian's Python, which is the one that has python3-onnx.
add_custom_command(OUTPUT samples.stamp
  COMMAND /usr/bin/python3 ${CMAKE_CURRENT_SOURCE_DIR}/make_samples.py ${CMAKE_CURRENT_BINARY_DIR}
  COMMAND ${CMAKE_COMMAND} -E touch samples.stamp
  DEPENDS make_samples.py)

suite(${CMAKE_CURRENT_SOURCE_DIR} USES mm_formats mm_support)
add_dependencies(formats_tests modelmirror)
target_sources(formats_tests PRIVATE samples.stamp)
target_compile_definitions(formats_tests
  PRIVATE MODELMIRROR_SAMPLES="${CMAKE_CURRENT_BINARY_DIR}/samples")
