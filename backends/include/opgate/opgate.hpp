#pragma once

// opgate's Vulkan runtime. Link with opgate::opgate, from find_package(opgate).
//
// Any misuse, and any request that the device does not support, throws a std::runtime_error that says why.
// The classes are handles: a copy is the same object, and each keeps alive what it needs. Only one thread at
// a time may use a context and the objects made from it.

#include "commands.hpp"
#include "context.hpp"
#include "graph.hpp"
#include "tensor.hpp"
