# The man page and the shells' completion, which the program writes from its commands' descriptions.
function(drover_writes path)
  set(file ${PROJECT_BINARY_DIR}/share/${path})
  cmake_path(GET file PARENT_PATH folder)
  cmake_path(GET path PARENT_PATH destination)
  add_custom_command(TARGET drover POST_BUILD
                     COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
                     COMMAND drover ${ARGN} > ${file}
                     BYPRODUCTS ${file} VERBATIM)
  install(FILES ${file} DESTINATION ${CMAKE_INSTALL_DATADIR}/${destination})
endfunction()

drover_writes(man/man1/drover.1 manual)
drover_writes(bash-completion/completions/drover completion bash)
drover_writes(zsh/site-functions/_drover completion zsh)
drover_writes(fish/vendor_completions.d/drover.fish completion fish)
