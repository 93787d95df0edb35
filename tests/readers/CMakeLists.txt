# Each links only the modules that its input reaches, since Clang takes minutes over the references.
function(add_fuzzer name)
  add_executable(fuzz_${name} ${name}.cc ${ARGN})
  target_link_libraries(fuzz_${name} PRIVATE ulpfuzz_generate ulpfuzz_backends)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_compile_definitions(fuzz_${name} PRIVATE ULPFUZZ_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
endfunction()

set(engine ${PROJECT_SOURCE_DIR}/engine)
add_fuzzer(descriptions)
add_fuzzer(call_text ${engine}/store/saved_case.cc ${engine}/trace/bounded_json.cc ${engine}/learn/listing.cc)
add_fuzzer(replies)
