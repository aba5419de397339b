# Libraries are compiled in wherever they have a static archive, as Debian's do.
# scripts/install-dependencies names the Debian packages.
find_package(Threads REQUIRED)

foreach(header fmt/core.h msgpack.hpp toml++/toml.h nlohmann/json.hpp sqlite3.h openssl/ssl.h
               boost/beast/http/parser.hpp utf8.h zlib.h)
  string(MAKE_C_IDENTIFIER "DROVER_INCLUDE_${header}" variable)
  find_path(${variable} ${header} PATH_SUFFIXES utf8cpp REQUIRED)
  include_directories(SYSTEM ${${variable}})
endforeach()
add_compile_definitions(MSGPACK_NO_BOOST)

find_library(DROVER_SQLITE_LIBRARY NAMES libsqlite3.a sqlite3 NAMES_PER_DIR REQUIRED)
find_library(DROVER_SSL_LIBRARY NAMES libssl.a ssl NAMES_PER_DIR REQUIRED)
find_library(DROVER_CRYPTO_LIBRARY NAMES libcrypto.a crypto NAMES_PER_DIR REQUIRED)
find_library(DROVER_ZLIB_LIBRARY NAMES libz.a z NAMES_PER_DIR REQUIRED)

option(DROVER_WITH_PMIX "Let srun start Open MPI 5 programs, which needs OpenPMIx's headers" ON)
if(DROVER_WITH_PMIX)
  find_path(DROVER_PMIX_HEADERS pmix_server.h REQUIRED
            HINTS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/pmix2/include)
endif()
