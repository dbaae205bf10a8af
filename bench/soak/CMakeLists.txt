add_executable(soak main.cpp clients.cpp zoo.cpp)
target_link_libraries(soak PRIVATE mm_support)
add_dependencies(soak modelmirror)

add_test(NAME Soak.TenSeconds
  COMMAND soak --seed 1 --kills 4 --kill-every 2s --calm 2s --downloads 500 --time-limit 90s)
set_tests_properties(Soak.TenSeconds PROPERTIES TIMEOUT 180 LABELS "soak;slow" PROCESSORS 2)
