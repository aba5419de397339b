# Only the developers' presets make errors of warnings, since users' compilers have others.
# Designated initializers leave out fields on purpose, so that one warning is off.
add_compile_options(
  -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-missing-field-initializers
  # In a unity build, GCC takes each source for a header, and warns of every coroutine's frame.
  $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>
  -ffunction-sections -fdata-sections -fstack-protector-strong
  -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_link_options(-Wl,--gc-sections -Wl,-z,relro,-z,now)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC 12 raises these inside std::optional and std::string when it optimises.
  add_compile_options(-Wno-maybe-uninitialized -Wno-restrict)
endif()

if(DROVER_SANITIZERS)
  add_compile_options(-fsanitize=${DROVER_SANITIZERS} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${DROVER_SANITIZERS})
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND DROVER_SANITIZERS MATCHES undefined)
    # UBSan's messages come to 65 MB, which each command of a test would have to relocate. A trap
    # needs none, and with ASAN_OPTIONS=handle_sigill=1 it is reported with its stack.
    add_compile_options(-fsanitize-undefined-trap-on-error)
    add_link_options(-fsanitize-undefined-trap-on-error)
  endif()
else()
  # The result needs only glibc, and starts in less than half the time.
  add_link_options(-static-libstdc++ -static-libgcc)
endif()
