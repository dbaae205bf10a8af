# CPack runs this on the installed tree, to add the service and to follow Debian's layout.
set(stage ${CPACK_TEMPORARY_DIRECTORY})
set(here ${CMAKE_CURRENT_LIST_DIR})
set(share ${stage}/usr/share)
set(doc ${share}/doc/modelmirror)

file(COPY ${here}/config.json ${here}/url_map.json DESTINATION ${stage}/etc/modelmirror)
file(COPY ${here}/modelmirror.service DESTINATION ${stage}/lib/systemd/system)
file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
file(REMOVE ${doc}/LICENSE)
file(COPY ${here}/copyright DESTINATION ${doc})

set(ENV{LC_ALL} C)
string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC)
file(WRITE ${doc}/changelog
  "modelmirror (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium\n\n"
  "  * Release ${CPACK_PACKAGE_VERSION}.\n\n -- ${CPACK_PACKAGE_CONTACT}  ${date}\n")

execute_process(COMMAND gzip -9n ${doc}/changelog ${share}/man/man1/modelmirror.1
  COMMAND_ERROR_IS_FATAL ANY)
# Whatever the umask of the checkout and of the build.
execute_process(COMMAND chmod -R u=rwX,go=rX ${stage} COMMAND_ERROR_IS_FATAL ANY)
