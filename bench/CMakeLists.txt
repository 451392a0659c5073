# The parent project finds Boost, OpenSSL and simdjson.
add_executable(sqs-counter
  counter/bodies.cpp
  counter/checksum.cpp
  counter/http_server.cpp
  counter/main.cpp
  counter/options.cpp
  counter/sqs_service.cpp
  counter/stats.cpp)
target_compile_features(sqs-counter PRIVATE cxx_std_20)
target_link_libraries(sqs-counter PRIVATE Boost::headers OpenSSL::SSL simdjson::simdjson)

add_executable(weir-jobs jobs/weir_jobs.cpp)
target_link_libraries(weir-jobs PRIVATE weir::weir)
