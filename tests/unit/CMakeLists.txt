find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# One test program for each folder here, named after the layer that it tests.
file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(layer IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  if(sources AND TARGET drover_${layer})
    add_executable(${layer}_tests ${sources})
    target_include_directories(${layer}_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_link_libraries(${layer}_tests PRIVATE drover_${layer} GTest::gmock_main rapidcheck)
    set_target_properties(${layer}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                    ${CMAKE_CURRENT_BINARY_DIR})
    add_test(NAME ${layer} COMMAND ${layer}_tests --gtest_brief=1)
  endif()
endforeach()
