# The system's Python comes first, because that is the one that has the system's pytest.
find_program(MODELMIRROR_PYTHON python3 HINTS /usr/bin REQUIRED)

file(GLOB modules CONFIGURE_DEPENDS test_*.py)
foreach(module IN LISTS modules)
  get_filename_component(name ${module} NAME_WE)
  string(REGEX REPLACE "^test_" "" name ${name})
  add_test(NAME clients.${name} COMMAND ${MODELMIRROR_PYTHON} -m pytest -q ${module})
  # The cost has ctest start them before the many short tests.
  set_tests_properties(clients.${name} PROPERTIES LABELS clients TIMEOUT 900 COST 100
    ENVIRONMENT "MODELMIRROR=$<TARGET_FILE:modelmirror>")
endforeach()
set_tests_properties(clients.packages clients.model_libraries clients.model_homes
  PROPERTIES LABELS "clients;slow")
