cmake_minimum_required(VERSION 3.25)
project(drover VERSION 0.2.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

option(DROVER_BUILD_TESTS "Build the unit tests" OFF)
set(DROVER_SANITIZERS "" CACHE STRING "The value of -fsanitize=, if any")

include(GNUInstallDirs)
include(cmake/flags.cmake)
include(cmake/dependencies.cmake)
include(cmake/commands.cmake)
include(cmake/assets.cmake)

# The build tree is laid out like an installed prefix.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_subdirectory(src)
include(cmake/drmaa.cmake)
install(FILES packaging/drover.service DESTINATION ${CMAKE_INSTALL_DATADIR}/systemd/user)
if(NOT SKBUILD)
  install(DIRECTORY python/drover DESTINATION lib/drover/python PATTERN __pycache__ EXCLUDE)
endif()
install(FILES LICENSE README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC USE_SOURCE_PERMISSIONS)

if(DROVER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  add_subdirectory(tests/drmaa)
  add_subdirectory(tests/fuzz)
  add_subdirectory(tests/simulation)
else()
  add_subdirectory(tests/simulation EXCLUDE_FROM_ALL)  # Long runs want it optimised.
endif()

# Built only when bench/run asks for them.
foreach(program allocation_use memory_use trace_use worker_swarm)
  add_executable(${program} EXCLUDE_FROM_ALL bench/${program}.cpp)
  target_include_directories(${program} PRIVATE tests/unit)
  target_link_libraries(${program} PRIVATE drover_core)
endforeach()
target_link_libraries(worker_swarm PRIVATE drover_client)
