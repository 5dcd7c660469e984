cmake_minimum_required(VERSION 3.25)
project(Detect LANGUAGES CXX)

find_package(Cairn REQUIRED)
add_executable(detect detect.cpp)
target_link_libraries(detect PRIVATE Cairn::cairn)
