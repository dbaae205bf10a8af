# The system's Python comes first, because that is the one that has the system's pytest.
find_program(MODELMIRROR_PYTHON python3 HINTS /usr/bin REQUIRED)

function(add_client_test name module markers labels)
  add_test(NAME clients.${name} COMMAND ${MODELMIRROR_PYTHON} -m pytest -q -m ${markers} ${module})
  # The cost has ctest start them before the many short tests.
  set_tests_properties(clients.${name} PROPERTIES LABELS "${labels}" TIMEOUT 900 COST 100
    ENVIRONMENT "MODELMIRROR=$<TARGET_FILE:modelmirror>")
endfunction()

file(GLOB modules CONFIGURE_DEPENDS test_*.py)
foreach(module IN LISTS modules)
  get_filename_component(name ${module} NAME_WE)
  string(REGEX REPLACE "^test_" "" name ${name})
  add_client_test(${name} ${module} "not slow" clients)
  # A module may have both quick tests and slow ones.
  file(STRINGS ${module} slow_marks REGEX "pytest\\.mark\\.slow")
  if(slow_marks)
    add_client_test(${name}.slow ${module} slow "clients;slow")
  endif()
endforeach()
set_tests_properties(clients.packages clients.model_libraries clients.model_homes
  PROPERTIES LABELS "clients;slow")
