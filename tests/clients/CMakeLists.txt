# The system's Python comes first, because that is the one that has the system's pytest.
find_program(MODELMIRROR_PYTHON python3 HINTS /usr/bin REQUIRED)

file(GLOB modules CONFIGURE_DEPENDS test_*.py)
foreach(module IN LISTS modules)
  get_filename_component(name ${module} NAME_WE)
  string(REGEX REPLACE "^test_" "" name ${name})
  # scripts/test reads the reports, to say what was skipped.
  add_test(NAME clients.${name} COMMAND ${MODELMIRROR_PYTHON} -m pytest -q ${module}
    --skip-report=${PROJECT_BINARY_DIR}/skipped/${name})
  set_tests_properties(clients.${name} PROPERTIES LABELS clients TIMEOUT 900
    ENVIRONMENT "MODELMIRROR=$<TARGET_FILE:modelmirror>"
    SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in ")
endforeach()
