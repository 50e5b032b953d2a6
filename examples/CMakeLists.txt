# Builds embed.c against an installed gnnstream: cmake -S examples -B DIR -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.22)
project(embed LANGUAGES C)

find_package(gnnstream 0.1 REQUIRED)
add_executable(embed embed.c)
target_link_libraries(embed PRIVATE gnnstream::gnnstream)
