# One library for each folder. tests/structure checks includes against the layers named here.
function(drover_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(drover_${name} STATIC ${sources})
  target_include_directories(drover_${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  list(TRANSFORM ARGN PREPEND drover_)
  target_link_libraries(drover_${name} PUBLIC ${ARGN})
endfunction()

drover_layer(base)
drover_layer(model base)
drover_layer(config model)
drover_layer(core model)
drover_layer(wire model)
drover_layer(store model)
drover_layer(views model)
drover_layer(dialects model)
drover_layer(engines dialects)
drover_layer(server core store wire engines config)
drover_layer(shepherd model)
drover_layer(worker shepherd wire config)
drover_layer(client wire config)
drover_layer(web client views)
drover_layer(cli client engines views web)
drover_layer(compat client dialects views)
drover_layer(drmaa client dialects views)

target_compile_definitions(drover_base PUBLIC DROVER_VERSION="${PROJECT_VERSION}")
target_link_libraries(drover_base PRIVATE ${DROVER_ZLIB_LIBRARY})
target_link_libraries(drover_store PRIVATE ${DROVER_SQLITE_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(drover_wire PRIVATE ${DROVER_SSL_LIBRARY} ${DROVER_CRYPTO_LIBRARY}
                                          Threads::Threads ${CMAKE_DL_LIBS})

# It alone sees fmt's implementation.
set_source_files_properties(base/format.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# It alone sees OpenPMIx's headers. The library is loaded at run time.
set_source_files_properties(compat/slurm/pmix_server.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(DROVER_WITH_PMIX)
  target_include_directories(drover_compat SYSTEM PRIVATE ${DROVER_PMIX_HEADERS})
  set(unused_source compat/slurm/pmix_server_absent.cpp)
else()
  set(unused_source compat/slurm/pmix_server.cpp)
endif()
set_source_files_properties(${unused_source} PROPERTIES HEADER_FILE_ONLY ON)
target_link_libraries(drover_compat PRIVATE ${CMAKE_DL_LIBS})

# It alone sees Boost.Beast.
set_source_files_properties(web/request_reader.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
drover_embed_assets(drover_web web/static)

add_executable(drover main.cpp)
target_link_libraries(drover PRIVATE drover_cli drover_compat drover_server drover_worker)
install(TARGETS drover)
include(${PROJECT_SOURCE_DIR}/cmake/reference.cmake)

# MPI programs load it, and they have no sanitizer's runtime.
add_library(pmi MODULE pmi/library.cpp)
target_compile_options(pmi PRIVATE -fno-sanitize=all -fno-exceptions -U_GLIBCXX_ASSERTIONS)
target_link_options(pmi PRIVATE -fno-sanitize=all)
set_target_properties(pmi PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
add_dependencies(drover pmi)
install(TARGETS pmi DESTINATION lib/drover)
