# A program with a library of operators and a plug-in. `cargo xtask compare libtorch` plants the mistakes of mistakes.toml in it.
cmake_minimum_required(VERSION 3.21)
project(serve CXX)
set(CMAKE_CXX_STANDARD 20)
find_package(Torch REQUIRED)

set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib")
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

add_library(operators SHARED operators.cpp)
target_link_libraries(operators PRIVATE torch)

add_library(resize MODULE plugin.cpp)
target_link_libraries(resize PRIVATE c10)

add_executable(serve main.cpp)
# conda-forge builds libtorch against its own libstdc++, which the system's linker does not look for.
target_link_options(serve PRIVATE LINKER:--allow-shlib-undefined)
target_link_libraries(serve PRIVATE torch -Wl,--no-as-needed operators ${CMAKE_DL_LIBS})
set_target_properties(serve PROPERTIES ENABLE_EXPORTS ON)

install(TARGETS serve operators)
install(TARGETS resize DESTINATION lib/plugins)
