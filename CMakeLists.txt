cmake_minimum_required(VERSION 3.25)
project(weir VERSION 0.1.0 LANGUAGES CXX)

option(WEIR_DEVELOP "Treat warnings as errors, and define the benchmarks" OFF)
option(WEIR_TESTS "Define the tests" OFF)
option(WEIR_FUZZ "Define the fuzz targets (needs Clang)" OFF)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
find_package(CLI11 REQUIRED)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports these inside std::string, std::variant and Asio, where nothing is wrong.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized -Wno-tsan)
endif()
if(WEIR_DEVELOP)
  add_compile_options(-Werror)
endif()

# Each folder of src/ but cli/ is part of the library.
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cpp)
file(GLOB program_sources CONFIGURE_DEPENDS src/cli/*.cpp)
list(FILTER library_sources EXCLUDE REGEX "/src/cli/[^/]*$")

# What code that includes headers from src/ needs. Users of the library see none of it.
add_library(weir_internals INTERFACE)
target_include_directories(weir_internals INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
target_compile_definitions(weir_internals INTERFACE WEIR_VERSION="${PROJECT_VERSION}")
target_link_libraries(weir_internals INTERFACE
  Boost::url OpenSSL::SSL SQLite::SQLite3 Threads::Threads fmt::fmt pugixml::pugixml
  simdjson::simdjson spdlog::spdlog tomlplusplus::tomlplusplus
  PkgConfig::weir_prometheus PkgConfig::weir_xxhash)

add_library(weir STATIC ${library_sources})
add_library(weir::weir ALIAS weir)
set_target_properties(weir PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_features(weir PUBLIC cxx_std_20)
target_compile_options(weir PRIVATE -fno-semantic-interposition)
target_include_directories(weir PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(weir
  PUBLIC nlohmann_json::nlohmann_json
  PRIVATE weir_internals $<BUILD_INTERFACE:CLI11::CLI11>)

add_executable(weir_program ${program_sources})
set_target_properties(weir_program PROPERTIES OUTPUT_NAME weir)
target_link_libraries(weir_program PRIVATE weir weir_internals)
# It saves up to a fifth of the CPU. The library leaves that choice to its users, and the
# sanitizers bring their own allocator.
if(NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
  pkg_check_modules(weir_jemalloc REQUIRED IMPORTED_TARGET jemalloc)
  target_link_libraries(weir_program PRIVATE PkgConfig::weir_jemalloc)
endif()

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/weir)
write_basic_package_version_file(weirConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS weir_program)
install(TARGETS weir weir_internals EXPORT weirTargets)
install(DIRECTORY include/weir TYPE INCLUDE)
install(EXPORT weirTargets NAMESPACE weir:: DESTINATION ${package_folder})
install(FILES cmake/weirConfig.cmake cmake/dependencies.cmake
  ${PROJECT_BINARY_DIR}/weirConfigVersion.cmake DESTINATION ${package_folder})

if(WEIR_TESTS)
  add_subdirectory(tests EXCLUDE_FROM_ALL)
endif()
if(WEIR_DEVELOP)
  add_subdirectory(bench EXCLUDE_FROM_ALL)
endif()
