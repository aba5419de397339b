# libdrmaa, its header and its pkg-config file: in Drover's own folders, so that they shadow no
# other scheduler's. Programs that were linked against Grid Engine's ask for libdrmaa.so.1.0.
set(drmaa_sources ${PROJECT_SOURCE_DIR}/src/drmaa)
set(drmaa_folder ${PROJECT_BINARY_DIR}/lib/drover)

add_library(drmaa SHARED $<TARGET_OBJECTS:drover_drmaa>)
target_link_libraries(drmaa PRIVATE drover_client drover_dialects drover_views Threads::Threads
                                    ${CMAKE_DL_LIBS})
# It is never unloaded, since another thread may still be inside a call.
target_link_options(drmaa PRIVATE -Wl,--version-script=${drmaa_sources}/exports.map
                                  -Wl,-z,defs,-z,nodelete)
set_target_properties(drmaa PROPERTIES SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${drmaa_folder}
                                       LINK_DEPENDS ${drmaa_sources}/exports.map)

configure_file(${drmaa_sources}/drmaa.h ${PROJECT_BINARY_DIR}/include/drover/drmaa.h COPYONLY)
configure_file(${drmaa_sources}/drmaa.pc.in ${drmaa_folder}/pkgconfig/drmaa.pc @ONLY)
file(CREATE_LINK libdrmaa.so.1 ${drmaa_folder}/libdrmaa.so.1.0 SYMBOLIC)

# Whoever builds only the program still gets a tree that installs.
add_dependencies(drover drmaa)

install(TARGETS drmaa LIBRARY DESTINATION lib/drover)
install(FILES ${drmaa_folder}/libdrmaa.so.1.0 DESTINATION lib/drover)
install(FILES ${drmaa_folder}/pkgconfig/drmaa.pc DESTINATION lib/drover/pkgconfig)
install(FILES ${drmaa_sources}/drmaa.h DESTINATION include/drover)
