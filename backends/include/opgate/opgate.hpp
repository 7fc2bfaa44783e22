#pragma once

// opgate's Vulkan runtime. Link with opgate::opgate, from find_package(opgate).
//
// Every misuse, and all that the device can't do, throws a std::runtime_error that says why. The classes are
// handles: a copy is the same object, and each keeps alive what it needs. One context, with all that was made
// from it, is for one thread at a time.

#include "commands.hpp"
#include "context.hpp"
#include "graph.hpp"
#include "tensor.hpp"
