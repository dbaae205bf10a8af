include(GNUInstallDirs)

# The man page and the completions come from the tables that the program itself parses by.
layer(reference USES mm_cli)
add_executable(write_reference reference/main.cpp)
target_link_libraries(write_reference PRIVATE mm_reference)
target_compile_options(mm_reference PRIVATE -O0)
add_custom_command(OUTPUT modelmirror.1 modelmirror.bash _modelmirror modelmirror.fish
  COMMAND write_reference DEPENDS write_reference)
add_custom_target(reference ALL DEPENDS modelmirror.1)

add_executable(launcher tarball/launcher.cpp)
target_link_options(launcher PRIVATE -static)
# Not every system has a static C library, and only the tarball needs one.
if(NOT EXISTS /etc/debian_version)
  set_target_properties(launcher PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

set(made ${CMAKE_CURRENT_BINARY_DIR})
set(share ${CMAKE_INSTALL_DATADIR})
set(top ${PROJECT_SOURCE_DIR})
install(TARGETS modelmirror)
# A build of the target modelmirror alone does not make these.
install(FILES ${made}/modelmirror.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 OPTIONAL)
install(FILES ${made}/modelmirror.bash DESTINATION ${share}/bash-completion/completions
  RENAME modelmirror OPTIONAL)
install(FILES ${made}/_modelmirror DESTINATION ${share}/zsh/site-functions OPTIONAL)
install(FILES ${made}/modelmirror.fish DESTINATION ${share}/fish/vendor_completions.d OPTIONAL)
install(FILES ${top}/README.md ${top}/ARCHITECTURE.md ${top}/CHANGELOG.md ${top}/CONTRIBUTING.md
  ${top}/SECURITY.md ${top}/LICENSE ${top}/url_map.json TYPE DOC)
install(FILES ${top}/config/example.json ${top}/config/alerts.yml
  DESTINATION ${CMAKE_INSTALL_DOCDIR}/config)
install(DIRECTORY ${top}/docs TYPE DOC)

# The notices of what is compiled into the program. Boost's licence asks for none in a binary.
set(notices ${CMAKE_INSTALL_DOCDIR}/third-party)
install(FILES ${top}/web/ui/vendor/uplot/LICENSE DESTINATION ${notices} RENAME uplot.copyright OPTIONAL)
foreach(package libcli11-dev nlohmann-json3-dev)
  install(FILES /usr/share/doc/${package}/copyright DESTINATION ${notices}
    RENAME ${package}.copyright OPTIONAL)
endforeach()

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_PACKAGE_CONTACT "modelmirror maintainers <maintainers@modelmirror.example>"
  CACHE STRING "The Maintainer field of the .deb")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "caching HTTP proxy and artifact mirror for model downloads")
set(CPACK_PACKAGE_DESCRIPTION
"modelmirror keeps CI jobs green when model links die, change or break off.
A job gets the right bytes or a visible failure, and its code does not change.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/debian/stage.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION web)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "adduser, ca-certificates")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS git)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/debian/)
include(CPack)
