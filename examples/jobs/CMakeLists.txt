cmake_minimum_required(VERSION 3.25)
project(welcome LANGUAGES CXX)

find_package(weir REQUIRED)

add_executable(welcome welcome.cpp)
target_link_libraries(welcome PRIVATE weir::weir)
