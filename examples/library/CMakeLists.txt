cmake_minimum_required(VERSION 3.22)
project(mapsim_example LANGUAGES CXX)

find_package(mapsim REQUIRED)
add_executable(size_classes size_classes.cpp)
target_link_libraries(size_classes PRIVATE mapsim::mapsim)
