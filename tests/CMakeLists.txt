if(WEIR_FUZZ)
  add_executable(weir-fuzz fuzz/targets.cpp)
  target_link_libraries(weir-fuzz PRIVATE weir weir_internals)
  target_link_options(weir-fuzz PRIVATE -fsanitize=fuzzer)
  return()
endif()

find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB test_sources CONFIGURE_DEPENDS */*_test.cpp support/*.cpp)
add_executable(weir-tests ${test_sources})
target_include_directories(weir-tests PRIVATE .)
target_link_libraries(weir-tests PRIVATE weir weir_internals GTest::gmock rapidcheck)

add_executable(job-app e2e/apps/job_app.cpp)
target_link_libraries(job-app PRIVATE weir::weir)

# Only so that it is linted. The tests build it from outside the tree.
add_executable(welcome ../examples/jobs/welcome.cpp)
target_link_libraries(welcome PRIVATE weir::weir)

# Optimising them would take far longer than running them.
target_compile_options(weir-tests PRIVATE -O0 -U_FORTIFY_SOURCE)
target_compile_options(job-app PRIVATE -O0 -U_FORTIFY_SOURCE)
