cmake_minimum_required(VERSION 3.22)
project(ulpfuzz VERSION 0.1.0 LANGUAGES CXX)

option(ULPFUZZ_TESTS "Build the tests and benchmarks" ON)
option(ULPFUZZ_PYTHON "Build the module of the Python package" OFF)
option(ULPFUZZ_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(ULPFUZZ_LIBFUZZER "Build the libFuzzer programs of tests/fuzz, with Clang" OFF)
option(ULPFUZZ_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Most of a small source's time, in the compiler and in clang-tidy, goes on headers. So each target is compiled
# as one source, and names that are private to a file must not clash within its module.
option(CMAKE_UNITY_BUILD "Compile each target as one source" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Error-free transformations in the reference need every operation rounded as written.
add_compile_options(-ffp-contract=off -fno-semantic-interposition -Wall -Wextra -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports these falsely for std::variant and std::string.
  add_compile_options(-Wno-maybe-uninitialized -Wno-restrict)
endif()
if(ULPFUZZ_WERROR)
  add_compile_options(-Werror)
endif()
if(ULPFUZZ_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

if(ULPFUZZ_LIBFUZZER)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

find_package(CLI11 REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_package(tomlplusplus REQUIRED)
pkg_check_modules(mpfr REQUIRED IMPORTED_TARGET mpfr)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
find_library(MPC_LIBRARY mpc REQUIRED)
find_path(BOOST_HEADERS boost/multiprecision/mpc.hpp REQUIRED)

# One target for each module, made of the sources in its folder. A module uses only those above it
# here; tests/layout checks the includes against this order.
function(ulpfuzz_module name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$|/backends/probe/")
  add_library(ulpfuzz_${name} STATIC ${sources})
  target_include_directories(ulpfuzz_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(ulpfuzz_${name} PUBLIC ${ARGN})
endfunction()

ulpfuzz_module(tolerance tolerance Eigen3::Eigen)
ulpfuzz_module(call engine/call ulpfuzz_tolerance fmt::fmt PkgConfig::xxhash)
ulpfuzz_module(spec engine/spec ulpfuzz_call tomlplusplus::tomlplusplus)
ulpfuzz_module(generate engine/generate ulpfuzz_spec)
ulpfuzz_module(backends backends ulpfuzz_spec nlohmann_json::nlohmann_json Threads::Threads)
# cuda/ has its own targets, below.
ulpfuzz_module(oracles oracles ulpfuzz_generate ulpfuzz_backends PkgConfig::mpfr ${MPC_LIBRARY})
target_include_directories(ulpfuzz_oracles SYSTEM PRIVATE ${BOOST_HEADERS})
# Each of these holds its own instances of the templates, and some take over a gigabyte to compile.
file(GLOB references oracles/reference/*.cc)
set_source_files_properties(${references} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
ulpfuzz_module(learn engine/learn ulpfuzz_oracles)
ulpfuzz_module(search engine/search ulpfuzz_learn)
ulpfuzz_module(triage engine/triage ulpfuzz_search)
ulpfuzz_module(sweep engine/sweep ulpfuzz_triage)
# The screen reads neither errno nor the exception flags, and honouring them would keep it scalar.
set_source_files_properties(engine/sweep/host_screen.cc PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-trapping-math")
ulpfuzz_module(record engine/record ulpfuzz_sweep)
ulpfuzz_module(check engine/check ulpfuzz_record)
ulpfuzz_module(store engine/store ulpfuzz_check)
ulpfuzz_module(report engine/report ulpfuzz_store)
# The page's parts go into the program, so that a report needs no other file.
function(read_page_parts variable)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/engine/report/page/)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  foreach(file ${ARGN})
    file(READ ${file} text)
    string(APPEND whole "${text}")
  endforeach()
  set(${variable} "${whole}" PARENT_SCOPE)
endfunction()
read_page_parts(page_frame frame.html)
read_page_parts(page_style style.css)
read_page_parts(page_script elements.js plots.js findings.js matrix.js overview.js)
configure_file(engine/report/page/parts.inc.in generated/page_parts.inc @ONLY)
target_include_directories(ulpfuzz_report PRIVATE ${PROJECT_BINARY_DIR}/generated)
ulpfuzz_module(state engine/state ulpfuzz_report SQLite::SQLite3)
ulpfuzz_module(app engine/app ulpfuzz_state ${CMAKE_DL_LIBS})
ulpfuzz_module(cli engine/cli ulpfuzz_app CLI11::CLI11)
target_compile_options(ulpfuzz_cli PRIVATE -O0)
target_compile_definitions(ulpfuzz_cli PRIVATE ULPFUZZ_VERSION="${PROJECT_VERSION}")

# Little of a campaign's time is spent in these, and much of the build's would be.
foreach(module learn check store report state app)
  target_compile_options(ulpfuzz_${module} PRIVATE $<$<CONFIG:Release>:-Og>)
endforeach()

# Of the copies of a template or inline function, the linker keeps the first. So the optimised modules come
# first, or they would call the others' unoptimised std::string and std::vector.
function(link_engine target module)
  foreach(optimised tolerance call spec generate backends oracles search triage)
    target_link_options(${target} PRIVATE $<TARGET_OBJECTS:ulpfuzz_${optimised}>)
  endforeach()
  target_link_libraries(${target} PRIVATE ulpfuzz_${module})
endfunction()

add_library(ulpfuzz_older_glibc STATIC backends/probe/older_glibc.cc)
target_compile_options(ulpfuzz_older_glibc PRIVATE -fno-sanitize=all)
# The C++ library, which needs one of the two, comes later on the linker's command line than this one does.
target_link_options(ulpfuzz_older_glibc INTERFACE LINKER:--wrap=arc4random,--wrap=hypot,--undefined=__wrap_arc4random)

add_executable(ulpfuzz engine/cli/main.cc)
link_engine(ulpfuzz cli)
target_link_libraries(ulpfuzz PRIVATE ulpfuzz_older_glibc)
# Optional. Short cases are mostly small allocations, and it makes a campaign of them a tenth faster.
find_library(MIMALLOC_LIBRARY mimalloc)
if(MIMALLOC_LIBRARY AND NOT ULPFUZZ_SANITIZE)
  target_link_libraries(ulpfuzz PRIVATE ${MIMALLOC_LIBRARY})
endif()

# The program finds its data in ../share/ulpfuzz. In a build tree these are links, so an edited
# description needs no build.
set(data ${PROJECT_BINARY_DIR}/share/ulpfuzz)
file(MAKE_DIRECTORY ${data})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/configs ${data}/configs SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/backends/worker ${data}/worker SYMBOLIC)

# A library that runs inside a target's Python. That process has its own libstdc++, of any age, and no
# sanitizer runtime. Symbols are bound at once, since the loader is not safe to enter from a signal handler.
function(ulpfuzz_worker_library name)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE ulpfuzz_older_glibc ${CMAKE_DL_LIBS})
  target_compile_options(${name} PRIVATE -fno-sanitize=all)
  target_link_options(${name} PRIVATE -fno-sanitize=all -static-libstdc++
                      LINKER:--exclude-libs,ALL LINKER:--as-needed LINKER:-z,now)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${data}/probe)
  add_dependencies(ulpfuzz ${name})
  install(TARGETS ${name} DESTINATION share/ulpfuzz/probe)
endfunction()
add_subdirectory(backends/probe)
add_subdirectory(cuda)

# scripts/bundle puts libraries there. The older kind of run path reaches the libraries' own needs too.
set_target_properties(ulpfuzz PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
target_link_options(ulpfuzz PRIVATE LINKER:--disable-new-dtags)
install(TARGETS ulpfuzz DESTINATION bin)
install(DIRECTORY configs backends/worker DESTINATION share/ulpfuzz PATTERN __pycache__ EXCLUDE)

if(ULPFUZZ_PYTHON)
  add_subdirectory(python)
endif()
if(ULPFUZZ_LIBFUZZER)
  add_subdirectory(tests/fuzz)
endif()
if(ULPFUZZ_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
