// Wraps a plain program in the transforms that compute its derivatives and its twin.
#pragma once

#include "engine/generate/prepare.h"

namespace ulpfuzz {

// Turns the test case's plain program and formula into those of its derivatives and twin, which have only the
// main output. Returns false if they do not fit the case or its binding, or the library lacks a transform.
bool apply_plan(TestCase& test, const Catalog& catalog);

// Makes a function of a program that was lowered for this test case. The function copies any argument that it
// overwrites, so that it can be called again. `result` defaults to the main output.
Body as_body(std::string name, const Program& program, const TestCase& test, CallVariant variant,
             const Dialect& dialect, std::optional<Slot> result = {});

// A step that passes the body, and a tuple of the body's arguments, to a function of the library's
// transforms.
Step transform_step(Step::Kind kind, std::string function, SharedBody body);

}  // namespace ulpfuzz
