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
drover_layer(wire model)

# It alone sees fmt's implementation.
set_source_files_properties(base/format.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
