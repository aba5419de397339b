# C programs that load whichever libdrmaa they are given. tests/e2e/test_drmaa_library.py runs them.
add_custom_target(drmaa_programs DEPENDS drmaa)
foreach(program conformance host)
  add_executable(drmaa_${program} ${program}.c support.c)
  target_include_directories(drmaa_${program} PRIVATE ${PROJECT_BINARY_DIR}/include/drover)
  target_link_libraries(drmaa_${program} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  if(DROVER_SANITIZERS MATCHES address)
    # ASan looks for the C++ runtime only at the start, before libdrmaa has brought it in.
    target_link_libraries(drmaa_${program} PRIVATE -Wl,--no-as-needed stdc++)
  endif()
  set_target_properties(drmaa_${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                    ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(drmaa_programs drmaa_${program})
endforeach()
