cmake_minimum_required(VERSION 3.22)
project(ulpfuzz VERSION 0.1.0 LANGUAGES CXX)

option(ULPFUZZ_TESTS "Build the tests and benchmarks" ON)
option(ULPFUZZ_PYTHON "Build the module of the Python package" OFF)
option(ULPFUZZ_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(ULPFUZZ_LIBFUZZER "Build the libFuzzer programs of tests/readers, with Clang" OFF)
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
find_package(pugixml REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_package(tomlplusplus REQUIRED)
pkg_check_modules(elf REQUIRED IMPORTED_TARGET libelf)
pkg_check_modules(mpfr REQUIRED IMPORTED_TARGET mpfr)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
find_library(MPC_LIBRARY mpc REQUIRED)
find_path(BOOST_HEADERS boost/multiprecision/mpc.hpp REQUIRED)

# Makes one target of the sources in a folder. USES lists exactly the modules whose headers those sources
# include, and each must be declared above. tests/layout checks both rules.
function(ulpfuzz_module name folder)
  cmake_parse_arguments(module "" "" "USES;LIBRARIES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$|/backends/probe/")
  list(TRANSFORM module_USES PREPEND ulpfuzz_)
  add_library(ulpfuzz_${name} STATIC ${sources})
  target_include_directories(ulpfuzz_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(ulpfuzz_${name} PUBLIC ${module_USES} ${module_LIBRARIES})
endfunction()

ulpfuzz_module(tolerance tolerance)
ulpfuzz_module(base core/base
               LIBRARIES fmt::fmt Threads::Threads)
ulpfuzz_module(program core/program USES tolerance
               LIBRARIES PkgConfig::xxhash)
ulpfuzz_module(spec core/spec USES tolerance base program
               LIBRARIES tomlplusplus::tomlplusplus)
ulpfuzz_module(cases core/cases USES tolerance program spec)
ulpfuzz_module(oracles oracles USES tolerance base program spec cases
               LIBRARIES Eigen3::Eigen PkgConfig::mpfr ${MPC_LIBRARY})
ulpfuzz_module(backends backends USES base program spec cases
               LIBRARIES nlohmann_json::nlohmann_json)
# cuda/ belongs here, and has its own targets below.
ulpfuzz_module(generate engine/generate USES tolerance base program spec cases)
ulpfuzz_module(learn engine/learn USES base program spec cases backends generate)
ulpfuzz_module(run engine/run USES base program oracles backends generate learn
               LIBRARIES ${CMAKE_DL_LIBS})
ulpfuzz_module(trace engine/trace USES tolerance base program spec cases oracles backends generate run)
ulpfuzz_module(feedback engine/feedback USES tolerance program spec cases oracles backends generate run)
ulpfuzz_module(triage engine/triage USES tolerance base program spec cases oracles backends generate run feedback)
ulpfuzz_module(programs engine/programs USES base program spec cases oracles backends generate run triage)
ulpfuzz_module(sweep engine/sweep USES tolerance base program oracles backends generate)
ulpfuzz_module(results engine/results USES base program oracles run trace feedback triage)
ulpfuzz_module(store engine/store USES base spec oracles backends generate learn trace triage results
               LIBRARIES SQLite::SQLite3)
ulpfuzz_module(fuzz engine/fuzz USES base program generate learn run feedback triage programs results store)
ulpfuzz_module(replay engine/replay USES tolerance base program spec oracles backends generate learn run trace triage results store fuzz)
ulpfuzz_module(model engine/model USES base program cases oracles run trace triage results)
ulpfuzz_module(trials engine/trials USES base program cases oracles backends generate run trace triage results)
ulpfuzz_module(report engine/report USES base program spec oracles backends learn run trace triage sweep results store
               LIBRARIES PkgConfig::elf pugixml::pugixml)
ulpfuzz_module(cli engine/cli USES base program spec backends learn run trace triage sweep results store fuzz replay model trials report
               LIBRARIES CLI11::CLI11)

target_include_directories(ulpfuzz_base SYSTEM PUBLIC ${BOOST_HEADERS})
# Each of these holds its own instances of the templates, and some take over a gigabyte to compile.
file(GLOB references oracles/reference/*.cc)
set_source_files_properties(${references} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Vector loops read neither errno nor the exception flags, and honouring them would keep the loops scalar.
file(GLOB vector_loops oracles/tiles/*.cc engine/sweep/host_screen.cc)
set_source_files_properties(${vector_loops} PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-trapping-math;-fopenmp-simd")
# The program calls one of these only on a processor that has its instructions.
set_source_files_properties(oracles/tiles/matrix_product_avx2.cc PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
# GCC 12 takes the undefined lanes in its own AVX-512 headers for a mistake.
set_source_files_properties(oracles/tiles/matrix_product_avx512.cc
                            PROPERTIES COMPILE_OPTIONS "-mavx512f;-mavx512dq;-mfma;-Wno-uninitialized")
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
read_page_parts(page_script elements.js plots.js findings.js matrix.js model.js overview.js)
configure_file(engine/report/page/parts.inc.in generated/page_parts.inc @ONLY)
target_include_directories(ulpfuzz_report PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_compile_options(ulpfuzz_cli PRIVATE -O0)
target_compile_definitions(ulpfuzz_cli PRIVATE ULPFUZZ_VERSION="${PROJECT_VERSION}")

# Little of a campaign's time is spent in these, and much of the build's would be.
foreach(module learn programs replay model trials report)
  target_compile_options(ulpfuzz_${module} PRIVATE $<$<CONFIG:Release>:-Og>)
endforeach()

# Of the copies of a template or inline function, the linker keeps the first. So the optimised modules come
# first, or they would call the others' unoptimised std::string and std::vector.
function(link_engine target module)
  foreach(optimised tolerance base program spec cases oracles backends generate run feedback triage results store fuzz)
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
foreach(folder configs backends/worker)
  cmake_path(GET folder FILENAME name)
  file(REAL_PATH ${PROJECT_SOURCE_DIR}/${folder} wanted)
  file(REAL_PATH ${data}/${name} present)
  # CREATE_LINK removes the old link first, and a running program may be reading through it.
  if(NOT present STREQUAL wanted)
    file(CREATE_LINK ${wanted} ${data}/${name} SYMBOLIC)
  endif()
endforeach()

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
  add_subdirectory(tests/readers)
endif()
if(ULPFUZZ_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
