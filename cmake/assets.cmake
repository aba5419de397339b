# Compiles the text files of a folder into a target, as web/assets.hpp declares them.
function(drover_embed_assets target folder)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/*)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(entries "")
  foreach(file IN LISTS files)
    cmake_path(GET file FILENAME name)
    file(READ ${file} content)
    string(APPEND entries "{\"${name}\", R\"drover_asset(${content})drover_asset\"sv},\n")
  endforeach()

  set(source ${CMAKE_CURRENT_BINARY_DIR}/assets.cpp)
  file(WRITE ${source}.new "#include \"web/assets.hpp\"

#include <array>

// NOLINTNEXTLINE(readability-function-size): the lines are the files'.
std::span<const drover::web::Asset> drover::web::assets() {
    using namespace std::string_view_literals;
    static constexpr auto all = std::to_array<Asset>({\n${entries}});
    return all;
}
")
  file(COPY_FILE ${source}.new ${source} ONLY_IF_DIFFERENT)
  target_sources(${target} PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
